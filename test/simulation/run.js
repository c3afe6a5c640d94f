// npm run simulate -- 1-10000          plays these seeds
// npm run simulate -- 100000-100500    plays those of a stream that merges
// npm run simulate -- 200000-200500    plays those with Iceberg tables, and from 300000 on, with merges into them
// npm run simulate -- 42 --trace       prints every call of one
// npm run simulate -- 1-500 --weaken   removes each safeguard in turn, or each --without NAME, until a seed fails
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'rolldown';
import { removable, SAFEGUARDS } from './safeguards.js';
import { takeOver } from './take-over.js';
import { World } from './world.js';

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { trace: flag, weaken: flag, without: { type: 'string', multiple: true }, json: flag },
});
const seeds = (positionals.length > 0 ? positionals : ['1-200']).flatMap((range) => {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
  if (!first || Number(last) < Number(first)) throw new Error(`${range} is no seed, nor a range such as 1-200.`);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
});

/** In one file, as a module that loads in mid-run would take real time, and so change the order of events. */
async function bundle(safeguards) {
  const folder = join(import.meta.dirname, '../../.tools');
  const file = join(folder, `simulation-${process.pid}.js`);
  mkdirSync(folder, { recursive: true });
  const sqlite = join(import.meta.dirname, 'sqlite.js');
  const resolveId = (id, importer) => (id !== 'libsql' ? null : importer === sqlite ? { id, external: true } : sqlite);
  await build({
    input: join(import.meta.dirname, 'story.js'),
    platform: 'node',
    external: (id) => !/^(\.|\/|\0|\w:\\|zod$|libsql$)/.test(id),
    plugins: [removable(safeguards), { name: 'sqlite', resolveId }],
    output: { file, codeSplitting: false },
  });
  return import(pathToFileURL(file)).finally(() => rmSync(file));
}

const removed = values.without ?? (values.weaken ? Object.keys(SAFEGUARDS) : []);
const { simulate, warmUp } = await bundle(removed);
// SQLite waits for the disk.
const scratch = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'longshore-simulation-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
process.env.TMPDIR = scratch;
// Most errors here are injected, and their stacks would cost a tenth of the time.
if (!values.trace) Error.stackTraceLimit = 0;
const say = values.json ? () => {} : console.log;

const worldOf = (seed) => takeOver(new World(seed, values.trace ? console.log : undefined));
const play = (seed) => simulate(worldOf(seed), join(scratch, 'caches'));
await warmUp(worldOf(0));

async function playAll() {
  const report = { failures: [], tally: {}, fingerprints: [] };
  for (const [index, seed] of seeds.entries()) {
    const { failure, tally, fingerprint } = await play(seed);
    report.fingerprints.push(fingerprint);
    for (const what of Object.keys(tally)) report.tally[what] = (report.tally[what] ?? 0) + 1;
    if (failure) {
      const cause = values.trace ? failure.stack : failure.message;
      report.failures.push(`Seed ${seed} fails (npm run simulate -- ${seed} --trace): ${cause}`);
      say(report.failures.at(-1));
    }
    if (index % 500 === 499) say(`Up to seed ${seed}, ${report.failures.length} failed.`);
  }
  const { user, system } = process.cpuUsage();
  say('Seeds that met each:', Object.fromEntries(Object.entries(report.tally).sort()));
  say(`${seeds.length} seeds, ${report.failures.length} failed, in ${((user + system) / 1e6).toFixed(1)} s of CPU.`);
  return report;
}

async function weaken() {
  const failures = [];
  for (const name of removed) {
    let found;
    for (const seed of seeds) {
      globalThis.removedSafeguard = name;
      const { failure } = await play(seed);
      globalThis.removedSafeguard = undefined;
      // A seed that fails anyway shows nothing.
      found = failure && !(await play(seed)).failure && `seed ${seed}: ${failure.message.split('\n')[0]}`;
      if (found) break;
    }
    if (!found) failures.push(`No seed fails without "${name}".`);
    say(found ? `Without "${name}", ${found}` : failures.at(-1));
  }
  return { failures };
}

const report = await (removed.length > 0 ? weaken() : playAll());
if (values.json) console.log(JSON.stringify(report));
process.exitCode = report.failures.length > 0 ? 1 : 0;
