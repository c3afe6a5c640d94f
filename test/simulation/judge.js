import assert from 'node:assert/strict';
import { covers, overwritesSome, rowsIn } from './model.js';
import { FolderReader, TABLE_READERS } from './readers.js';
import { LANDING } from './store.js';

const RECEIPT = /^(.*\/)receipts\/\d+[.~]json$/;

const times = (rows, row) => rows.filter((it) => it === row).length;
const isAmong = (some, all) => some.every((row) => times(some, row) <= times(all, row));

/** Holds the sinks to the model: at every change of the store, and not only in the end. */
export class Judge {
  /** By URL, for every sink that the stream has had. */
  readers = new Map();
  /** By a checkpoint's URL: its last receipt's number, and the URLs of the parts that this names. */
  #heads = new Map();
  /** Told of each receipt that has rows. */
  onRows = undefined;
  /** The id of a stream that has been paused, and that nobody has begun to resume. */
  pausedId = undefined;

  constructor(story) {
    this.story = story;
    Object.assign(this, { world: story.world, objects: story.objects, model: story.model });
  }

  /** The lake tables that exist. */
  get tables() {
    return [...this.readers.values()].filter(({ version }) => version >= 0);
  }

  watch({ outputs }) {
    for (const { url, format, overwrites } of outputs.filter((it) => !this.readers.has(it.url))) {
      const reader =
        format === 'json' ? new FolderReader(url) : new TABLE_READERS[format](this.world, this.objects, url);
      this.readers.set(url, Object.assign(reader, { overwrites }));
    }
  }

  /** `bytes` is undefined for a delete. */
  see(url, bytes) {
    const [, checkpoint] = RECEIPT.exec(url) ?? [];
    if (checkpoint) return this.#seeReceipt(checkpoint, bytes);
    if (url.startsWith(LANDING)) return bytes || this.#seeCleaning(url);
    const reader = this.readers.get(`${url.split('/', 4).join('/')}/`);
    if (!reader) return;
    const key = url.slice(reader.url.length);
    if (!bytes && reader.isTable && !reader.sizes.has(key)) {
      const isAwaited = [...this.#heads.values()].some(({ parts }) => parts.includes(url));
      assert(!isAwaited, `${url} is deleted, and a receipt needs it.`);
    }
    if (reader.see(key, bytes)) this.#seeRows(reader);
  }

  /** The parts that receipts name in this table are about to be deleted by a program that cannot know. */
  excuse(table) {
    for (const head of this.#heads.values()) head.parts = head.parts.filter((url) => !url.startsWith(table));
  }

  /** Every row of every sink. */
  snapshot() {
    return [...this.readers.values()].map(({ rows }) => rows.map(({ text }) => text).sort());
  }

  /** Once the streams have caught up, each file must be in one of the model's outcomes, the same in all sinks. */
  checkCaughtUp() {
    for (const course of this.model.courses.values()) {
      const plan = this.story.planFor(course.file);
      const outcomes = this.model.outcomes(course, plan);
      const fitting = outcomes.filter((state) => this.#fits(course, state, plan));
      if (fitting.length === 0) this.#reject(course, 'Once the stream has caught up', plan.outputs, outcomes);
      // A sink that was removed keeps what it had.
      const held = Object.fromEntries([...this.readers.keys()].map((url) => [url, this.#held(url, course.file)]));
      course.restart(fitting.map((state) => ({ ...state, rows: held })));
      course.isReplayed = false;
    }
  }

  /** What the engine says of a file that its source covers, once it has caught up. */
  checkStatus(file, plan, { state, changed, reason } = {}) {
    const { states } = this.model.of(file);
    const isCurrent = ({ text }) => text === file.text;
    if (!file.isThere || (overwritesSome(plan) && file.isOutdated)) return;
    // A replay can be accepted just before another file loads under an earlier name. It then fails, and changes no row.
    if (state === 'failed' && reason.startsWith('Another file has had one of its names')) return;
    if (states.every((it) => it.text === undefined)) assert.equal(state, 'failed', `${file.url} is ${state}.`);
    else if (!states.some(isCurrent)) assert(changed || state === 'failed', `The change of ${file.url} is not shown.`);
    else if (states.every(isCurrent)) {
      assert(state === 'loaded' && !changed, `${file.url} is ${changed ? 'changed' : state}.`);
      assert(!this.story.setup.cleans, `${file.url} is loaded, and was not cleaned away.`);
    }
  }

  #seeReceipt(checkpoint, bytes) {
    if (!bytes) return this.world.count('pruned receipt');
    const { batchId, kind, outputs, state } = JSON.parse(bytes);
    const head = this.#heads.get(state.streamId);
    if (batchId <= head?.batchId) {
      if (checkpoint === head.checkpoint) this.world.count('receipt where the log was pruned');
      return;
    }
    this.world.count(`receipt: ${kind}`);
    assert(kind !== 'batch' || state.streamId !== this.pausedId, 'A batch is decided, and the stream is paused.');
    // A part's name is fresh, so it can stand for one in any of the sinks.
    const paths = Object.values(outputs).flatMap(({ parts }) => parts.map(({ path }) => path));
    if (paths.length > 0) this.onRows?.();
    const parts = this.story.plan.outputs.flatMap(({ url }) => paths.map((path) => url + path));
    this.#heads.set(state.streamId, { checkpoint, batchId, parts });
  }

  #seeCleaning(url) {
    this.world.count('cleaned source file');
    const file = this.story.landing.files.find((it) => it.url === url);
    const [course, plan] = [this.model.of(file), this.story.planFor(file)];
    const isLoaded = course.states.some((state) => state.text === file.text && this.#fits(course, state, plan));
    assert(isLoaded && covers(plan, url), `${url} is deleted, and the sinks lack some of it.`);
    Object.assign(file, { isThere: false, wasCleaned: true });
  }

  #seeRows(reader) {
    const { url, rows, isTable, overwrites } = reader;
    const runs = new Set();
    for (const { id, fileName, sourceFile } of rows) {
      const { file } = this.model.courses.get(fileName) ?? assert.fail(`The row ${id} of ${url} is of no file.`);
      runs.add(file.isOutdated);
      assert(!isTable || file.urls.includes(sourceFile), `The row ${id} of ${url} names ${sourceFile} as its file.`);
    }
    assert(!overwrites || runs.size < 2, `${url} is overwritten, and holds the rows of two runs.`);
    for (const course of this.model.courses.values()) {
      const held = this.#held(url, course.file);
      const ahead = course.ahead(url);
      // Only a table promises that a file's rows come together.
      const isShown = (rows) => (isTable ? String(rows) === String(held) : isAmong(held, rows));
      const fitting = ahead.filter((state) => isShown(rowsIn(state, url)));
      if (fitting.length === 0) this.#reject(course, 'After a commit', [reader], ahead);
      course.shown.set(url, fitting);
    }
  }

  #held(url, { name }) {
    return this.readers
      .get(url)
      .rows.flatMap(({ fileName, text }) => (fileName === name ? text : []))
      .sort();
  }

  #fits(course, state, { outputs }) {
    const isHeld = (url) => String(rowsIn(state, url)) === String(this.#held(url, course.file));
    return outputs.every(({ url }) => isHeld(url) && course.ahead(url).includes(state));
  }

  #reject({ file }, when, sinks, states) {
    const show = (rowsOf) => sinks.map(({ url }) => `[${rowsOf(url).join(' ')}] in ${url}`).join(' and ');
    const allowed = new Set(states.map((state) => show((url) => rowsIn(state, url))));
    assert.fail(
      `${when}, ${file.url} has ${show((url) => this.#held(url, file))}.\nThe model allows ${[...allowed].join(', or ')}.`,
    );
  }
}
