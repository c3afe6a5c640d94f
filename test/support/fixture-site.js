import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { startFakeGcs } from './fake-gcs.js';
import { filesUnder } from './folder.js';

// A fixture is a stream's folder as a release left it. Its text files say `/fixture-root` for that folder, and `database:0`
// for a database's address. Parquet cannot be edited so, which is why a stream whose rows name their files reads a bucket.

export const FIXTURES = join(import.meta.dirname, '../fixtures/checkpoints');
/** The clock when a fixture's stream began. */
export const BEGAN = Date.UTC(2025, 5, 1, 0, 30);

const BUCKET = 'fixture';
/** Every upload, in order: the fake numbers its generations, so the same uploads give the same versions. */
const UPLOADS = 'uploads.json';
/** It is part of a local file's version, and Git does not keep it. */
const MODIFIED = new Date(Date.UTC(2025, 0, 1));
const HOOKS = new URL('fixture-hooks.js', import.meta.url);

/** A stream in the folder `root`, which the command `cli` runs. */
export class Site {
  uploads = [];
  /** If set, it runs the commands that need neither another clock nor a kill. */
  inProcess;

  constructor(cli, root) {
    this.cli = cli;
    this.root = root;
    this.names = [[root, '/fixture-root']];
    if (process.env.TEST_POSTGRES) this.names.push([new URL(process.env.TEST_POSTGRES).host, 'database:0']);
  }

  path = (...names) => join(this.root, ...names);

  async useBucket() {
    this.bucket = await startFakeGcs();
    this.bucket.createBucket(BUCKET);
  }

  close = () => this.bucket?.close();

  #objectUrl = (name) => `${this.bucket.url}/storage/v1/b/${BUCKET}/o/${encodeURIComponent(name)}`;

  /** Puts files, by their paths, where `LANDING` points. */
  async add(files) {
    for (const [name, text] of Object.entries(files)) {
      if (!this.bucket) {
        write(this.path('landing', name), text);
        continue;
      }
      await fetch(`${this.bucket.url}/upload/storage/v1/b/${BUCKET}/o?name=${encodeURIComponent(name)}`, {
        method: 'POST',
        headers: { 'content-type': 'multipart/related; boundary=part' },
        body: `--part\r\n\r\n{}\r\n--part\r\n\r\n${text}\r\n--part--`,
      });
      this.uploads.push({ name, text });
    }
  }

  /** Changes some keys of the stream's config, which is JSON and so also YAML. */
  configure(change) {
    const file = this.path('stream.yaml');
    const before = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).streams.orders : {};
    const storage = this.bucket && { [`gs://${BUCKET}`]: { endpoint: variable('BUCKET_ENDPOINT') } };
    const orders = { ...before, ...(typeof change === 'function' ? change(before) : change) };
    write(file, `${JSON.stringify({ storage, streams: { orders } }, null, 2)}\n`);
  }

  /** Runs the command in the stream's folder. It is killed before it names a file that matches `killBefore`. */
  run(args, { now = '', killBefore = '' } = {}) {
    const env = {
      LANDING: this.bucket ? `gs://${BUCKET}` : this.path('landing'),
      BUCKET_ENDPOINT: this.bucket?.url,
      LONGSHORE_CACHE_DIR: this.path('cache'),
      METADATA_SERVER_DETECTION: 'none',
      TEST_NOW: now,
      TEST_KILL_BEFORE: killBefore,
    };
    if (this.inProcess && !now && !killBefore) return this.inProcess(args, { cwd: this.root, env });
    return new Promise((resolve) => {
      const all = ['--import', HOOKS.href, this.cli, ...args];
      execFile(
        process.execPath,
        all,
        { cwd: this.root, env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env } },
        (error, stdout, stderr) => resolve({ status: error ? (error.signal ?? error.code) : 0, stdout, stderr }),
      );
    });
  }

  async save(fixture) {
    rmSync(fixture, { recursive: true, force: true });
    for (const key of filesUnder(this.root).filter((it) => !it.startsWith('cache/'))) {
      const bytes = replaced(readFileSync(this.path(key)), this.names);
      if (bytes.includes(basename(this.root))) throw new Error(`${key} holds a path of this machine.`);
      write(join(fixture, key), bytes);
    }
    if (!this.bucket) return;
    for (const upload of this.uploads) if (!(await fetch(this.#objectUrl(upload.name))).ok) upload.isGone = true;
    write(join(fixture, UPLOADS), `${JSON.stringify(this.uploads, null, 2)}\n`);
  }

  async restore(fixture) {
    const names = this.names.map((pair) => pair.toReversed());
    for (const key of filesUnder(fixture)) write(this.path(key), replaced(readFileSync(join(fixture, key)), names));
    if (!existsSync(this.path(UPLOADS))) return;
    await this.useBucket();
    for (const { name, text, isGone } of JSON.parse(readFileSync(this.path(UPLOADS), 'utf8'))) {
      await this.add({ [name]: text });
      if (isGone) await fetch(this.#objectUrl(name), { method: 'DELETE' });
    }
  }
}

/** How a config names a variable of the environment. */
export const variable = (name) => `\${${name}}`;

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  if (path.includes('/landing/')) utimesSync(path, MODIFIED, MODIFIED);
}

function replaced(bytes, pairs) {
  if (bytes.toString('latin1', 0, 4) === 'PAR1') return bytes;
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) return gzipSync(replaced(gunzipSync(bytes), pairs));
  return Buffer.from(pairs.reduce((text, [from, to]) => text.replaceAll(from, to), bytes.toString()));
}
