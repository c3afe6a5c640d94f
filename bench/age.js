import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { specOf } from '../dist/cli/flags.js';
import { runTask } from '../dist/executors/run-task.js';
import { ThreadExecutor } from '../dist/executors/threads.js';
import { LocalStore } from '../dist/storage/local.js';
import { openStore } from '../dist/storage/open.js';
import { runStream } from '../dist/stream/stream.js';
import { CLI, measure, median, RUNS } from './measure.js';

// Compares a stream after 100 batches with one after 20,000, or after `node bench/age.js BATCHES [FORMAT]`.
// Loaded files are taken out of the source, as listing it costs by its size and not by the stream's age.

const [YOUNG, OLD] = [100, Number(process.argv[2] ?? 20_000)];
const OPTIONS = ['maxFilesPerTrigger=1', `sink.format=${process.argv[3] ?? 'delta'}`];
const BATCHES_PER_RUN = 500;
const BATCHES_TIMED = 40;
const TARGET = 2;

/** For building the history, where waiting for the disk would take most of the time. It has one writer. */
class UnsyncedStore extends LocalStore {
  async write(key, body) {
    if (!(body instanceof Uint8Array)) return super.write(key, body);
    mkdirSync(dirname(this.url + key), { recursive: true });
    writeFileSync(this.url + key, body);
  }

  async create(key, body) {
    if (existsSync(this.url + key)) return 'exists';
    await this.write(key, body);
    return 'created';
  }
}

const openUnsynced = async ({ url }) => new UnsyncedStore(url);
const quickly = { openStore: openUnsynced, executor: { capacity: 1, run: (task) => runTask(task, openUnsynced) } };

class Stream {
  rows = 0;

  constructor(root) {
    [this.source, this.table, this.cache] = ['landing', 'table', 'cache'].map((name) => join(root, name));
  }

  /** Loads a file in each of `batches`, and returns how long each commit took. */
  async load(batches, runtime) {
    mkdirSync(this.source, { recursive: true });
    const settled = new Date(Date.now() - 60_000);
    for (const end = this.rows + batches; this.rows < end; this.rows++) {
      const path = join(this.source, `${String(this.rows).padStart(8, '0')}.json`);
      writeFileSync(path, `{"id":${this.rows},"note":"row ${this.rows}"}\n`);
      utimesSync(path, settled, settled);
    }
    const spec = specOf(this.source, this.table, { option: OPTIONS }, { kind: 'availableNow' });
    const commits = [];
    await runStream(
      { ...spec, cacheDir: this.cache },
      { ...runtime, signal: new AbortController().signal },
      {},
      (it) => {
        assert.notEqual(it.type, 'warning', it.message);
        if (it.type === 'spent' && it.phase === 'commit') commits.push(it.ms);
      },
    );
    rmSync(this.source, { recursive: true });
    mkdirSync(this.source);
    return commits;
  }

  /** Of a whole `longshore load` that finds nothing new. */
  startUp(hasCache) {
    const args = [CLI, 'load', this.source, this.table, ...OPTIONS.flatMap((it) => ['-o', it])];
    return (
      1000 *
      measure((folder) => {
        if (hasCache) symlinkSync(this.cache, join(folder, 'cache'));
        return args;
      }).seconds
    );
  }

  check() {
    const sql = 'select count(*) as rows, count(distinct id) as ids from t';
    const [counts] = JSON.parse(execFileSync(process.execPath, [CLI, 'query', '--json', this.table, sql]));
    assert.deepEqual(counts, { rows: this.rows, ids: this.rows });
  }
}

const root = mkdtempSync(join(tmpdir(), 'longshore-age-'));
const executor = new ThreadExecutor(2, 2);
try {
  const streams = [];
  for (const batches of [YOUNG, OLD]) {
    const stream = new Stream(join(root, String(streams.length)));
    const started = performance.now();
    while (stream.rows < batches) await stream.load(Math.min(BATCHES_PER_RUN, batches - stream.rows), quickly);
    console.log(`Built ${batches} batches in ${((performance.now() - started) / 1000).toFixed(1)} s.`);
    streams.push(stream);
  }

  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const measures = {
    'start-up': (stream) => stream.startUp(true),
    'start-up with no cache': (stream) => stream.startUp(false),
    commit: async (stream) => mean(await stream.load(BATCHES_TIMED, { openStore, executor })),
  };
  for (const [name, take] of Object.entries(measures)) {
    const times = streams.map(() => []);
    // The first round warms up.
    for (let round = 0; round <= RUNS; round++) {
      for (const [index, stream] of streams.entries()) times[index].push(await take(stream));
    }
    const [young, old] = times.map((all) => median(all.slice(1)));
    const isMet = old / young <= TARGET;
    console.log(
      `${name}: ${young.toFixed(1)} ms after ${YOUNG} batches, ${old.toFixed(1)} ms after ${OLD}: ` +
        `${(old / young).toFixed(2)} times (target ${TARGET}: ${isMet ? 'met' : 'MISSED'})`,
    );
    if (!isMet) process.exitCode = 1;
  }
  for (const stream of streams) stream.check();
} finally {
  await executor.close();
  rmSync(root, { recursive: true, force: true });
}
