import assert from 'node:assert/strict';
import { alter } from '../../src/operations/alter.js';
import { forget } from '../../src/operations/forget.js';
import { replay } from '../../src/operations/replay.js';
import { parseHints } from '../../src/schema/ddl.js';
import { retryFiles, setPaused } from '../../src/stream/actions.js';
import { AREAS, NEIGHBOUR } from './landing.js';
import { canReplace, covers, overwritesSome } from './model.js';
import { LATEST } from './network.js';
import { drawOptions, drawSink, hasOwnSql, sourceOf } from './setup.js';
import { LANDING } from './store.js';
import { Dice } from './world.js';

// What people do to a stream and to its files. To add an operation, add an entry, and teach model.js what it means.
//
//   weight    how often it is drawn
//   targets   what it can be done to now. With none it is not drawn. Without this key it always is.
//   act       does it to one of them
//   isLive    it can happen while processes run
//   settles   the stream has to catch up first, and `targets` is then asked again

const given = (condition) => (condition ? [true] : []);
const replacing = (items, old, item) => items.map((it) => (it === old ? item : it));

/** The files that an operation may touch. */
const filesOf = ({ landing, setup, plan }) =>
  landing.files.filter(
    ({ isLocked, isRecovered, url }) => !isLocked && !isRecovered && (!setup.overwrites || covers(plan, url)),
  );
/** More bytes under a name that cleanSource has removed count as other content, which the model does not follow. */
const wholeFilesOf = (story) => filesOf(story).filter(({ wasCleaned, isDamaged }) => !wasCleaned && !isDamaged);

const SENDERS = {
  'add files': { weight: 5, isLive: true, act: addFiles },
  'correct a file': {
    weight: 3,
    isLive: true,
    // Under a new name and with other content, nothing tells a file from a new one.
    targets: (story) => filesOf(story).filter(({ urls, sharesUrl }) => urls.length === 1 && !sharesUrl),
    act: ({ landing }, file) => landing.correct(Object.assign(file, { isRewritten: true })),
  },
  'mend a damaged file': {
    weight: 6,
    isLive: true,
    targets: (story) => filesOf(story).filter(({ isDamaged }) => isDamaged),
    act: ({ landing }, file) => landing.correct(file),
  },
  'append records': {
    weight: 3,
    isLive: true,
    targets: wholeFilesOf,
    act: ({ landing }, it) => landing.append(it, false),
  },
  'stop inside a record': {
    weight: 2,
    isLive: true,
    targets: (story) => wholeFilesOf(story).filter(({ sharesUrl }) => !sharesUrl),
    act: ({ landing }, it) => landing.append(it, true),
  },
  'finish a record': {
    weight: 12,
    isLive: true,
    targets: (story) => wholeFilesOf(story).filter(({ rest }) => rest),
    act: ({ landing }, file) => landing.append(file, false),
  },
  'send a file again': {
    weight: 2,
    isLive: true,
    targets: (story) => filesOf(story).filter(({ urls, sharesUrl }) => urls.length === 1 && !sharesUrl),
    act: ({ landing }, file) => landing.resend(Object.assign(file, { isRewritten: true })),
  },
  'rename a file': { weight: 4, isLive: true, targets: renamable, act: ({ landing }, file) => landing.rename(file) },
  'rotate a log': {
    weight: 1,
    isLive: true,
    targets: (story) => (story.setup.overwrites ? [] : renamable(story).filter(({ wasCut }) => !wasCut)),
    act({ landing }, file) {
      const { url } = file;
      landing.rename(file);
      for (const it of [file, landing.add('', { url })]) it.sharesUrl = true;
    },
  },
};

const COMMANDS = {
  replay: {
    weight: 4,
    isLive: true,
    act: (story) =>
      replayFiles(
        story,
        filesOf(story).filter(() => story.dice.chance(0.5)),
      ),
  },
  'replay all': { weight: 1, isLive: true, act: (story) => replayFiles(story) },
  'correct a file and replay it': {
    weight: 2,
    isLive: true,
    targets: (story) => SENDERS['correct a file'].targets(story),
    act(story, file) {
      SENDERS['correct a file'].act(story, file);
      return replayFiles(story, [file]);
    },
  },
  retry: { weight: 1, isLive: true, act: (story) => story.command('retry', ({ ledger }) => retryFiles(ledger)) },
  'unlock files and retry': {
    weight: 12,
    settles: true,
    targets: ({ landing, plan }) =>
      given(landing.files.some((it) => it.isLocked && !it.isArchived && covers(plan, it.url))),
    async act(story) {
      for (const file of story.landing.files)
        if (file.isLocked && !file.isArchived && covers(story.plan, file.url)) story.landing.unlock(file);
      await story.withoutFaults(() => story.command('retry', ({ ledger }) => retryFiles(ledger)));
    },
  },
  'restore an archived file': {
    weight: 12,
    settles: true,
    targets: ({ landing, plan }) => landing.files.filter((it) => it.isLocked && it.isArchived && covers(plan, it.url)),
    act: ({ landing }, file) => landing.unlock(file),
  },
  'pause and resume': {
    weight: 1,
    isLive: true,
    async act(story) {
      const { judge, dice, plan } = story;
      if (story.mayBePaused) return;
      story.mayBePaused = true;
      await story.command('pause', async ({ ledger }) => {
        await setPaused(ledger, true);
        judge.pausedId = ledger.head.state.streamId;
      });
      await story.wait(dice.spread(100, 5000));
      judge.pausedId = undefined;
      if (story.plan === plan) await story.command('resume', ({ ledger }) => setPaused(ledger, false));
    },
  },
};

const MENDINGS = {
  'alter a column': {
    weight: 5,
    isLive: true,
    targets: ({ judge, setup }) => given(judge.tables.length > 0 && !setup.sql),
    act(story) {
      const { dice } = story;
      const number = dice.between(0, 3);
      const request = dice.pick([
        { columns: parseHints(`c${number} ${dice.pick(['STRING', 'BIGINT', 'TINYINT'])}`) },
        { renames: [{ path: [`c${number}`], to: `k${number}` }] },
        { columns: parseHints('spare INT') },
        { drops: [['spare']] },
      ]);
      const job = (it, bench) =>
        alter(it, { columns: [], renames: [], drops: [], ...request }, bench).catch((error) => {
          // The column may not be there, or have been renamed.
          if (error.name !== 'ConfigError') throw error;
        });
      return story.command('alter', job, () => true);
    },
  },
  'forget a row': {
    // It takes SQL, which costs much.
    weight: 0.5,
    settles: true,
    targets: (story) =>
      story.setup.sql || story.setup.overwrites || !canReplace(story.plan)
        ? []
        : wholeFilesOf(story).filter((it) => !it.wasCut && isLoadedEverywhere(story, it)),
    async act(story, file) {
      const { plan, model, dice } = story;
      const course = model.of(file);
      const [id] = dice.pick(course.states[0].rows[plan.sinks[0].url]).split(',');
      const without = (state) => {
        const left = plan.sinks.map(({ url }) => [url, state.rows[url].filter((row) => !row.startsWith(`${id},`))]);
        return { ...state, rows: { ...state.rows, ...Object.fromEntries(left) } };
      };
      const after = course.states.map((state) => course.allow(state, without));
      file.forgotten = [...(file.forgotten ?? []), ...plan.sinks.map(({ url }) => `${url} ${id}`)];
      const request = { where: `id = '${id}'`, purge: dice.chance(0.5) };
      await story.command('forget', (it, bench) => forget(it, request, bench));
      await story.wait(LATEST + 1);
      await story.withoutFaults(async () => {
        const { result } = await story.command('forget', (it, bench) => forget(it, request, bench));
        assert.deepEqual(result.cannot, []);
      });
      course.restart(after);
    },
  },
  'lose the checkpoint': {
    weight: 3,
    settles: true,
    // A rebuilt checkpoint has no fingerprints, and knows nothing of files that brought no rows.
    targets(story) {
      const { setup, plan, landing, model, judge } = story;
      const isPlain = (file) =>
        !covers(plan, file.url) ||
        (file.urls.length === 1 &&
          !file.sharesUrl &&
          model.of(file).states.every((it) => it.text === file.text && !it.isStacked));
      const isEarlierSource = ({ urls }) => !plan.sources.some(({ area }) => urls[0].startsWith(`${LANDING}${area}/`));
      const isSimple =
        !setup.sql && !setup.overwrites && !setup.cleans && !setup.hasNeighbour && judge.readers.size === 1;
      return given(
        isSimple &&
          canReplace(plan) &&
          plan.sources.length === 1 &&
          landing.files.every((it) => isPlain(it) && !isEarlierSource(it)),
      );
    },
    async act(story) {
      for (const file of story.landing.files) file.isRecovered = true;
      await story.loseCheckpoint();
    },
  },
};

const EDITS = {
  'rename the stream': {
    weight: 3,
    isLive: true,
    targets: ({ isTakenUp }) => given(isTakenUp),
    act: (story) => story.edit({ name: story.freshName(), renamedFrom: story.plan.name }),
  },
  'rename the stream without renamedFrom': {
    weight: 4,
    settles: true,
    // A stream of another name is free to load files that no other has, and to overwrite.
    targets: (story) =>
      given(
        !story.setup.overwrites && wholeFilesOf(story).some((it) => !story.isCaughtUp || isLoadedEverywhere(story, it)),
      ),
    async act(story) {
      const name = story.freshName();
      await story.expectRefusal({ name, renamedFrom: undefined });
      if (story.dice.chance(0.5)) story.edit({ name, renamedFrom: story.plan.name });
    },
  },
  'widen a source': {
    weight: 5,
    isLive: true,
    targets: ({ plan }) => plan.sources.filter(({ scope }) => scope !== 'whole'),
    act: (story, source) => editSource(story, source, source.name, 'whole'),
  },
  'narrow a source': {
    weight: 4,
    targets: ({ plan }) => plan.sources.filter(({ scope }) => scope === 'whole'),
    act: (story, source) => editSource(story, source, source.name, story.dice.pick(['folder', 'glob'])),
  },
  'change options': { weight: 4, act: (story) => story.edit(drawOptions(story.dice, story.setup, story.plan.sinks)) },
  'add a source': {
    weight: 4,
    targets: ({ plan, isTakenUp }) => AREAS.filter((area) => isTakenUp && plan.sources.every((it) => it.area !== area)),
    act(story, area) {
      const source = sourceOf(
        story.dice.chance(0.5) ? area : story.freshName(),
        area,
        story.dice.pick(['whole', 'folder']),
      );
      story.edit({ sources: story.plan.sources.toSpliced(story.dice.between(0, 1), 0, source) });
    },
  },
  'remove a source': {
    weight: 6,
    targets: ({ plan, isTakenUp }) => (isTakenUp && plan.sources.length > 1 ? plan.sources : []),
    act: (story, source) => story.edit({ sources: story.plan.sources.filter((it) => it !== source) }),
  },
  'rename a source': {
    weight: 2,
    targets: ({ plan }) => plan.sources,
    act: (story, source) => editSource(story, source, story.freshName(), source.scope),
  },
  'reorder the sources': {
    weight: 10,
    targets: ({ plan }) => given(plan.sources.length > 1),
    act: (story) => story.edit({ sources: story.plan.sources.toReversed() }),
  },
  'add a sink': {
    weight: 4,
    targets: ({ plan, setup, isTakenUp }) => given(isTakenUp && plan.sinks.length < 3 && !setup.hasNeighbour),
    act(story) {
      const { dice, setup, plan, judge, model } = story;
      const sink = drawSink(dice, setup, judge.readers.size + 1);
      const awaitsReplay = [...model.courses.values()].some(({ states }) => states.some((it) => it.isReplayed));
      if (plan.changes === 'replaced' || awaitsReplay) sink.format = setup.lake;
      story.edit({ sinks: plan.sinks.toSpliced(dice.between(0, plan.sinks.length), 0, sink) });
    },
  },
  'remove a sink': {
    weight: 12,
    targets: removableSinks,
    act: (story, sink) =>
      story.edit({ sinks: story.plan.sinks.filter((it) => it !== sink), removed: [...story.plan.removed, sink.name] }),
  },
  'forget a sink': {
    weight: 8,
    settles: true,
    targets: removableSinks,
    act: (story, sink) => story.expectRefusal({ sinks: story.plan.sinks.filter((it) => it !== sink) }),
  },
  'rename a sink': {
    weight: 2,
    targets: ({ plan, setup }) => (setup.hasNeighbour ? [] : plan.sinks),
    act: (story, sink) =>
      story.edit({ sinks: replacing(story.plan.sinks, sink, { ...sink, name: story.freshName() }) }),
  },
  'reorder the sinks': {
    weight: 12,
    // A checkpoint whose move was cut short is refused until a run with the same first sink has finished it.
    targets: ({ plan, isTakenUp }) => given(isTakenUp && plan.sinks.length > 1),
    act: (story) => story.edit({ sinks: story.plan.sinks.toReversed() }),
  },
};

const DAEMONS = {
  'leave a file to the daemons': {
    weight: 4,
    targets: ({ setup }) => given((setup.notifications || setup.failover) && !setup.overwrites),
    act: (story) => story.withoutFaults(() => leaveToDaemons(story)),
  },
};

export const OPERATIONS = { ...SENDERS, ...COMMANDS, ...MENDINGS, ...EDITS, ...DAEMONS };

/**
 * The names of the operations, in the order in which a seed's turn prefers them. Each draws its own lot, so a new
 * operation changes only the seeds in which it wins.
 */
export function preferences(seed, turn) {
  const lotOf = (name) => -Math.log(new Dice(seed, `${turn} ${name}`).next()) / OPERATIONS[name].weight;
  const lots = Object.keys(OPERATIONS).map((name) => ({ name, lot: lotOf(name) }));
  return lots.sort((a, b) => a.lot - b.lot).map(({ name }) => name);
}

/** A file that cannot load comes beside one that can, so the run that it belongs to is never in doubt. */
export function addFiles({ dice, landing, setup, plan }) {
  const { chance, pick } = dice;
  const area =
    setup.hasNeighbour && chance(0.4) ? NEIGHBOUR : pick(chance(0.9) ? plan.sources.map((it) => it.area) : AREAS);
  const folder = `${area}/${chance(0.7) ? 'x' : 'y'}/`;
  landing.add(folder);
  if (chance(setup.overwrites || setup.sql ? 0.35 : 0.12)) landing.add(folder, { isDamaged: true });
  else if (!setup.cleans && area !== NEIGHBOUR && chance(setup.overwrites ? 0.3 : 0.15))
    landing.add(folder, { isLocked: true });
}

function renamable(story) {
  const files = story.setup.storeKind.landsOnDisk ? wholeFilesOf(story) : [];
  return files.filter(({ isRewritten }) => !isRewritten);
}

function editSource(story, source, name, scope) {
  story.edit({ sources: replacing(story.plan.sources, source, sourceOf(name, source.area, scope)) });
}

/** Not the one that holds the checkpoint, nor the last that overwrites or has SQL. */
function removableSinks({ plan, setup, isTakenUp }) {
  if (!isTakenUp || plan.sinks.length < 2) return [];
  return plan.sinks.slice(setup.checkpointsApart ? 0 : 1).filter((sink) => {
    const sinks = plan.sinks.filter((it) => it !== sink);
    return overwritesSome({ sinks }) === setup.overwrites && !(setup.sql && hasOwnSql(sink));
  });
}

function isLoadedEverywhere({ model, plan }, file) {
  const hasRows = ({ rows }) => plan.sinks.every(({ url }) => rows[url]?.length > 0);
  return covers(plan, file.url) && model.of(file).states.every(hasRows);
}

/** Without `some`, as with --all. */
async function replayFiles(story, some) {
  const { plan, model, landing } = story;
  const files = (some ?? landing.files).filter(({ url }) => covers(plan, url));
  const texts = files.map(({ text, url }) => text + url);
  const wasLoaded = story.isCaughtUp ? files.filter((it) => !it.isOutdated && isLoadedEverywhere(story, it)) : [];
  const isRefused = !canReplace(plan);
  // By the time that it is decided, a path may be that of another file, and --all takes in files that came later.
  const isChosen = (file) => covers(plan, file.url) && (!some || files.some(({ urls }) => urls.includes(file.urls[0])));
  if (!isRefused) model.onReplay(isChosen);
  const { result } = await story.command(
    'replay',
    async (it) => {
      const paths = files.map(({ url }) => story.pathOf(it, url));
      const chosen = await replay(it, some ? { paths } : {});
      assert(!isRefused, 'A replay is accepted, and a sink cannot replace rows.');
      return files.filter((_, index) => chosen.some(({ path }) => path === paths[index]));
    },
    () => isRefused || landing.files.some(({ sharesUrl }) => sharesUrl),
  );
  if (!result || story.plan !== plan) return;
  for (const file of files.filter(({ text, url }, index) => text + url === texts[index])) {
    assert(result.includes(file) || !wasLoaded.includes(file), `The replay leaves out ${file.url}.`);
    if (result.includes(file)) model.of(file).isReplayed = true;
  }
}

/** With notifications nothing lists the source again, and with failover the leader dies. The file must load all the same. */
async function leaveToDaemons(story) {
  const { setup, landing, plan, judge, world } = story;
  await story.resume();
  const daemons = ['x', 'y'].slice(0, setup.failover ? 2 : 1).map((host) => story.serve(plan, host));
  const until = async (what, isDone) => {
    for (let waited = 0; !isDone(); waited++) {
      assert(waited < 120, `The daemons have no faults, and ${what}.`);
      await story.wait(1000);
    }
  };
  await until('none has started', () => daemons.some(({ handle }) => handle?.takesEvents));
  if (setup.failover) daemons.find(({ handle }) => handle.takesEvents).kill();
  const file = landing.add(`${plan.sources[0].area}/x/`);
  const hasLoaded = () => [...judge.readers.values()].some(({ rows }) => rows.some((it) => it.fileName === file.name));
  if (!setup.sql) await until(`none loads ${file.url}`, hasLoaded);
  if (setup.failover) world.count('takeover');
  for (const daemon of daemons) daemon.stop();
  await Promise.all(daemons.map(({ ended }) => ended));
}
