import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently, sleepUntil, within } from '../concurrency.js';
import type { Template } from '../config/template.js';
import { messageOf } from '../errors.js';
import type { Emit } from '../events.js';
import { groupedBy } from '../schema/names.js';
import { valuesAt } from '../sources/files/listing/allotment.js';
import { SharedListing } from '../sources/files/listing/shared.js';
import { accountOf, keyUnder } from '../sources/files/notifications/hint.js';
import type { Notice } from '../sources/files/notifications/parse.js';
import type { ObjectInfo, ObjectStore } from '../storage/store.js';
import { allotmentOf, needsOrder, runsForever, type StreamSpec } from '../stream/spec.js';
import { count } from '../words.js';
import type { Trouble } from './health.js';
import { troubleOf } from './health.js';
import type { Runner, Unit } from './run-streams.js';
import type { StreamHandle } from './stream-handle.js';
import type { Supervision } from './supervise.js';
import { Tables } from './tables.js';

const STARTING_AT_ONCE = 16;
/** A stream that is slow to start then makes way for the next. */
const START_PATIENCE = 30_000;
const LONGEST_PAUSE = 60_000;

/** What a family needs of the process. */
export interface Home {
  runner: Runner;
  adopt(spec: StreamSpec): StreamHandle;
  dismiss(handle: StreamHandle): void;
  warn(message: string): void;
}

interface Member {
  /** As the template gave it. */
  spec: StreamSpec;
  handle: StreamHandle;
}

const idOf = (spec: StreamSpec) => allotmentOf(spec)?.values.join('/') ?? '';

/** The running streams of one template. It starts one for each table that appears, and feeds them files and events. */
export class Family implements Unit {
  readonly started: Promise<void>;
  /** Why its source cannot be listed, and whether it has ever been. */
  error: unknown;
  hasListed = false;
  private readonly byValues = new Map<string, Member>();
  private readonly tables: Tables;
  private markStarted = () => {};
  private running: { supervision: Supervision; store: ObjectStore; shared: SharedListing } | undefined;
  private starting = 0;
  private readonly inLine: (() => void)[] = [];
  private readonly warned = new Set<string>();

  constructor(
    template: Template,
    private readonly home: Home,
    openStore: Supervision['openStore'],
  ) {
    this.tables = new Tables(template, openStore, home.warn);
    this.started = new Promise((resolve) => {
      this.markStarted = resolve;
    });
  }

  get spec(): StreamSpec {
    return this.tables.template.whole;
  }

  get template(): Template {
    return this.tables.template;
  }

  get members(): StreamHandle[] {
    return [...this.byValues.values()].map(({ handle }) => handle);
  }

  /** How many tables have files and no stream. */
  get refused(): number {
    return this.tables.refusals.size;
  }

  get troubles(): Trouble[] {
    const { error, refused, spec, tables } = this;
    const troubles: Trouble[] = [];
    if (error !== undefined) {
      const next = 'Mend what its error names. It tries again by itself.';
      troubles.push(troubleOf(spec.name, 'error', 'Its source cannot be listed.', next, { detail: messageOf(error) }));
    }
    if (refused > 0) {
      const [[id, why]] = tables.refusals;
      const message = `It leaves out the files of ${count(refused, 'table')}, whose names it cannot take.`;
      troubles.push(
        troubleOf(spec.name, 'refusedTables', message, 'The log has the reason for each.', {
          count: refused,
          detail: `${id}: ${why}`,
        }),
      );
    }
    return troubles;
  }

  get isCaughtUp(): boolean {
    return this.hasListed && this.refused === 0 && this.members.every((it) => it.isCaughtUp);
  }

  /** What is said of the queue concerns every table. */
  readonly emit: Emit = (event) => {
    for (const handle of this.members) handle.emit(event);
  };

  /** It never rejects. */
  async run(supervision: Supervision): Promise<void> {
    const { signal } = supervision;
    const isLasting = runsForever(this.spec);
    const { runner } = this.home;
    const stop = () => runner.stop(this.members);
    signal.addEventListener('abort', stop);
    for (let pause = 1000; !signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      try {
        const shared = await this.survey(supervision);
        pause = 1000;
        if (isLasting) await shared.follow(this.spec.trigger.kind === 'processingTime');
        break;
      } catch (error) {
        if (signal.aborted) break;
        this.error = error;
        this.markStarted();
        this.home.warn(`${this.spec.name}: ${messageOf(error)}`);
        if (!isLasting || (!this.hasListed && supervision.isFatal(error))) break;
        await sleepUntil(Date.now() + pause, signal);
      }
    }
    this.markStarted();
    await (signal.aborted || isLasting ? stop() : runner.endOf(this.members));
  }

  /** Takes a template that differs only for some tables, and starts those again. */
  async update(template: Template): Promise<void> {
    const { tables, byValues, home } = this;
    tables.template = template;
    tables.refusals.clear();
    for (const [id, { spec, handle }] of [...byValues]) {
      const next = tables.specFor(allotmentOf(spec)?.values ?? []);
      if (isDeepStrictEqual(next, spec)) continue;
      await home.runner.stop([handle]);
      byValues.delete(id);
      home.dismiss(handle);
      if (next) this.start(next);
    }
    if (this.running) await this.running.shared.list().catch(() => {}); // Its own listings report that.
  }

  /** A stream that is not running lists its files when it does, so no event waits for it. */
  async accept(notices: Notice[]): Promise<void> {
    if (!this.running) throw new Error(`The stream ${this.spec.name} is not running.`);
    const { store, shared } = this.running;
    const { folder, sorting } = this.tables.template;
    const hints = notices.flatMap((notice) =>
      notice.kind === 'file' || notice.kind === 'folder'
        ? keyUnder(sorting.root, notice, accountOf(folder.source)).map((key) => ({
            notice,
            key,
            values: valuesAt(sorting, sorting.root + key),
          }))
        : [],
    );
    const byTable = groupedBy(hints, ({ values }) => values?.join('/') ?? '');
    await mapConcurrently([...byTable], 16, async ([id, own]) => {
      const handle = this.byValues.get(id)?.handle;
      if (handle)
        return handle.takesEvents || handle.peers?.follower
          ? handle.accept([...new Set(own.map(({ notice }) => notice))])
          : undefined;
      if (own.some(({ notice }) => notice.kind === 'folder')) return void (await shared.list());
      const [{ values }] = own;
      if (values)
        await this.meet(
          values,
          (await mapConcurrently(own, 16, ({ key }) => store.stat(key))).flatMap((it) => it ?? []),
        );
    });
  }

  /** Starts the streams of the roster, and those that a listing calls for. */
  private async survey(supervision: Supervision): Promise<SharedListing> {
    const { tables, home } = this;
    const { folder, sorting, name } = tables.template;
    const store = await supervision.openStore(folder.source);
    const once = (kind: string, message: string) =>
      this.warned.has(kind) || (this.warned.add(kind) && home.warn(`${name}: ${message}`));
    const greeter = {
      meet: (values: string[], files: ObjectInfo[]) => this.meet(values, files),
      onWarning: (message: string) => once(message, message),
      onStray: (key: string) =>
        tables.template.writesTo(sorting.root + key) ||
        once('stray', `${sorting.root}${key} is not loaded, like any file whose path does not name a table.`),
    };
    const shared =
      this.running?.shared ??
      new SharedListing(folder, sorting, store, greeter, supervision.signal, needsOrder(this.spec));
    this.running ??= { supervision, store, shared };
    if (!this.hasListed) for (const spec of await tables.recall()) this.start(spec);
    await shared.list();
    // The command's flags are about the tables that the user saw.
    this.running.supervision = { ...supervision, overrides: {} };
    [this.hasListed, this.error] = [true, undefined];
    this.markStarted();
    const known = [...this.byValues.keys()].map((id) => id.split('/'));
    for (const key of tables.template.unusedOverrides(known))
      once(key, `overrides.${key}: there is no such table yet.`);
    if (known.length === 0) once('none', `no file in ${sorting.root} names a table yet.`);
    return shared;
  }

  private async meet(values: string[], files: ObjectInfo[]): Promise<void> {
    if (this.byValues.has(values.join('/'))) return;
    const { template } = this.tables;
    const spec = await this.tables.admit(values, files, true);
    // The config may have changed meanwhile.
    if (spec && template !== this.tables.template) return this.meet(values, files);
    if (spec) this.start(spec);
  }

  private start(spec: StreamSpec): void {
    const { running, byValues, home } = this;
    if (!running || running.supervision.signal.aborted || byValues.has(idOf(spec))) return;
    const handle = home.adopt(spec);
    byValues.set(idOf(spec), { spec, handle });
    // One table's trouble is no reason to give up on it, or on the others.
    const own = { overrides: running.supervision.overrides, shared: running.shared, isFatal: () => false };
    home.runner.spawn(handle, own, this.turnOf(handle));
  }

  /** Resolves when the stream may start. One that runs to an end keeps its place until then. */
  private async turnOf({ started, spec }: StreamHandle): Promise<void> {
    if (this.starting++ >= STARTING_AT_ONCE) await new Promise<void>((resolve) => this.inLine.push(resolve));
    void (runsForever(spec) ? within(START_PATIENCE, started, () => {}) : started).then(() => {
      this.starting--;
      this.inLine.shift()?.();
    });
  }
}
