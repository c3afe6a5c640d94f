/**
 * Expressions of the product that exactly-once rests on, each with what stands in its place when it is removed. The
 * simulation must notice every removal. They are edited in its own bundle, so the product has no switch for them.
 */
export const SAFEGUARDS = {
  'work is checked against what rivals decided': [
    'sources/files/work.ts',
    'index.decidedAfter(this.plannedAt, pathsIn(this.files))',
    'new Set()',
  ],
  'a lost reply is read back': ['storage/create-once.ts', 'stored.equals(body)', 'false'],
  'parts stay while a decision is in doubt': ['stream/batch.ts', "this.ending = 'inDoubt'", 'false'],
  'a floor is read after the receipts': [
    'checkpoint/receipt-log.ts',
    'number < (await this.rollUps.refresh())',
    'false',
  ],
  'old parts are looked for before a commit': ['sinks/sink.ts', 'found.every(Boolean)', 'true'],
  'the marker of a void batch says so': [
    'sinks/delta/sink.ts',
    'transactions.get(voidIdOf(stream))?.version === marker',
    'false',
  ],
  'a commit checks that the log was not cleaned past it': ['sinks/delta/log.ts', '!isInLine', 'false'],
  'compaction gives up if an input has gone': [
    'sinks/lake/swap.ts',
    'removes.every((file) => table.files.has(table.idOf(file)))',
    'true',
  ],
  'an Iceberg commit checks that its folder was not cleaned past it': [
    'sinks/iceberg/catalogs/folder.ts',
    '!isInLine',
    'false',
  ],
  'vacuum leaves young orphans': ['sinks/lake/vacuum.ts', 'modified > now - orphanAge', 'false'],
  'vacuum leaves what a receipt names': ['sinks/lake/vacuum.ts', 'named.has(withoutEndDots(key))', 'false'],
  'only the loaded version is cleaned away': [
    'sources/files/clean-source.ts',
    'source.delete(path, { version, signal })',
    'source.delete(path)',
  ],
  'a replay removes the earlier rows': ['sinks/lake/replace.ts', 'cuts.map(({ file }) => file)', '[]'],
  'a file sink fixes its outcome first': [
    'sinks/files/markers.ts',
    'isOurs ? proposed : (await readAll(this.checkpoint, key))?.toString()',
    'proposed',
  ],
  'a stream under a second name does not load what the first has': [
    'stream/identity/overlap.ts',
    'await checkpoint.files.among(covered)',
    '[]',
  ],
  'a renamed stream carries on its checkpoint': [
    'stream/identity/renaming.ts',
    'await find(spec.renamedFrom)',
    'undefined',
  ],
  'a wider source knows its files by their new paths': [
    'checkpoint/roots.ts',
    'changes.filter(({ haveFilesMoved }) => !haveFilesMoved)',
    '[]',
  ],
  'reordered sources and sinks keep their ids': ['stream/identity/binding.ts', 'rule(it, records[id], id)', 'true'],
  'a run that lacks a sink is refused': [
    'stream/identity/binding.ts',
    'absentSinks(spec, head).find((it) => !excused.includes(it))',
    'undefined',
  ],
  'a replayed file does not empty an overwritten table': [
    'sources/files/runs.ts',
    'found.get(path) ?? UNSEEN',
    '(journal.index.held.earlierRows([path]).get(path)?.replaces ? UNSEEN : (found.get(path) ?? UNSEEN))',
  ],
  'a retried file does not empty an overwritten table': [
    'sources/files/runs.ts',
    'journal.index.runs.of(paths, tableRunOf(journal.head.state))',
    'new Map([...journal.index.runs.of(paths, tableRunOf(journal.head.state))].filter(([path, { hasArrived }]) => hasArrived || journal.index.held.among([path]).length > 0))',
  ],
  'a file of an overwritten run stays out of the table': ['sources/files/runs.ts', 'run < tableRunOf(state)', 'false'],
  'a file that is sent again is no change': [
    'sources/files/changes.ts',
    "verdict.kind === 'same' || rest?.from === size",
    'false',
  ],
  'only the rest of a grown file is added': ['sources/files/work.ts', '{ ...file, from: reload.from }', 'file'],
  'a file that grew in mid-record replaces its rows': ['sources/files/work.ts', "reload?.kind !== 'replace'", 'true'],
  'a renamed file does not load again': [
    'sources/files/work.ts',
    'await findRenames(context, this.files)',
    '{ records: [], stale: [] }',
  ],
  'work is checked against a rival that loaded the name before': ['sources/files/work.ts', '!mayBeRenamed', 'true'],
  'a restored file loads by itself': ['sources/files/source.ts', 'await retrySetAside(this.context)', '0'],
  'no batch is decided in a pause': ['stream/ledger.ts', 'this.head.state.paused === true', 'false'],
};

/** A bundler's plugin. The variable `removedSafeguard` then names the one to do without. */
export function removable(names) {
  const applied = new Set();
  return {
    name: 'safeguards',
    transform(code, id) {
      const here = names.filter((name) => id.endsWith(`/src/${SAFEGUARDS[name][0]}`));
      const edit = (text, name) => {
        const [, kept, instead] = SAFEGUARDS[name];
        if (text.split(kept).length === 2) applied.add(name);
        return text.replace(
          kept,
          () => `(globalThis.removedSafeguard === ${JSON.stringify(name)} ? ${instead} : ${kept})`,
        );
      };
      return here.length > 0 ? here.reduce(edit, code) : null;
    },
    buildEnd() {
      const lost = names.filter((name) => !applied.has(name));
      if (lost.length > 0) throw new Error(`The code has moved, so update safeguards.js: ${lost.join('; ')}.`);
    },
  };
}
