import type { FileIndex } from '../checkpoint/file-index.js';
import { IndexKeeper } from '../checkpoint/index-keeper.js';
import { Bell } from '../concurrency.js';
import { messageOf, Refusal } from '../errors.js';
import type { Emit, StreamEvent } from '../events.js';
import type { Notice } from '../sources/files/notifications/parse.js';
import type { OpenStore } from '../storage/open.js';
import { type Retry, retryFiles, setPaused } from '../stream/actions.js';
import { inspect } from '../stream/inspect.js';
import type { Ledger } from '../stream/ledger.js';
import { Rejections } from '../stream/rejections.js';
import type { StreamSpec } from '../stream/spec.js';
import { canReject, foldersOf, runsForever } from '../stream/spec.js';
import type { Steering } from '../stream/steering.js';
import type { Runtime } from '../stream/stream.js';
import { judge, silentStoreOf, trendOf, type Verdict } from './health.js';
import { initialStatus, type StreamStatus, updateStatus } from './status.js';
import { type Supervision, superviseStream } from './supervise.js';

const WARNINGS_KEPT = 20;

/** The other replicas of a stream that has failover. */
export interface Peers {
  /** What the leader last published. */
  readonly leaderStatus: Partial<StreamStatus> | undefined;
  /** Set while another replica leads. */
  readonly follower: { ledger: Ledger | undefined; listForReader(): Promise<void> } | undefined;
  /** Each resolves once the checkpoint holds it for the leader. */
  forward(notices: Notice[]): Promise<void>;
  demand(what: 'trigger' | 'list'): Promise<void>;
}

/** One stream of a process, through its failures and restarts. */
export class StreamHandle {
  readonly status: StreamStatus;
  /** Resolves once the stream takes events, or has failed to. */
  readonly started: Promise<void>;
  /** Told of each event, once `status` reflects it. */
  readonly listeners = new Set<Emit>();
  readonly indexes: IndexKeeper;
  /** The latest of this process, newest first. They may quote data, so `status`, which is published, leaves them out. */
  readonly warnings: { time: number; message: string; path?: string }[] = [];
  peers: Peers | undefined;
  private executor: Supervision['executor'] | undefined;
  private loggedHealth = 'ok';
  /** The index has batches that `status` does not reflect yet. */
  private isOutdated = false;
  private readonly restart = new Bell();
  private markStarted = () => {};
  private intake: Parameters<NonNullable<Runtime['onIntake']>>[0];
  private steering: Steering | undefined;

  constructor(
    /** Once the stream has started, its sources and sinks have the ids that its receipts know. */
    public spec: StreamSpec,
    private readonly openStore: OpenStore,
    private readonly listener: (status: StreamStatus, event: StreamEvent) => void,
  ) {
    this.status = initialStatus(spec);
    this.indexes = new IndexKeeper(spec);
    this.started = new Promise((resolve) => {
      this.markStarted = resolve;
    });
  }

  readonly emit: Emit = (event) => {
    if (event.type === 'paused' && event.paused === this.status.paused) return;
    if (event.type === 'error' || event.type === 'stopped' || event.type === 'followed') this.markStarted();
    updateStatus(this.status, event);
    this.isOutdated ||= /^(started|batch|rejected|problems)$/.test(event.type);
    if (event.type === 'warning') {
      this.warnings.unshift({ time: Date.now(), message: event.message, path: event.path });
      this.warnings.splice(WARNINGS_KEPT);
    }
    this.listener(this.status, event);
    for (const listener of this.listeners) listener(event);
  };

  /** The stream as a whole. On a follower that is the leader's status, unless following fails. */
  get shown(): StreamStatus {
    const { status, peers } = this;
    if (!peers?.follower || status.state === 'failing') return status;
    const { role, leader } = status;
    const shown = { ...initialStatus(this.spec), id: status.id, ...peers.leaderStatus, role, leader };
    // The receipts are read after the lease, and a pause may have been decided here.
    if (peers.follower.ledger && shown.paused !== status.paused)
      updateStatus(shown, { type: 'paused', paused: status.paused });
    return shown;
  }

  /** How the stream is doing now. It asks no store, and brings `status` up to date. */
  verdict(): Verdict {
    const now = Date.now();
    this.refresh(now);
    const { shown, spec, status } = this;
    const isRead = foldersOf(spec).length > 0 ? shown.lastListedAt !== null : shown.state !== 'starting';
    const unread =
      shown.role === 'follower' && shown.leader === null
        ? 'No replica leads it.'
        : shown.id === null
          ? 'Its checkpoint has not been read yet.'
          : 'Its source has not been read yet.';
    const facts = {
      ...shown,
      silentStore: status.silentStore ?? shown.silentStore,
      hasNoWorkers: shown.state === 'loading' && this.executor?.workers?.().length === 0,
      unread: isRead && shown.totals !== null ? null : unread,
    };
    const verdict = judge(spec, facts, now);
    const { health, reasons } = verdict;
    if (health !== 'unknown' && health !== this.loggedHealth) {
      this.loggedHealth = health;
      this.emit({ type: 'health', health, reasons: reasons.map(({ message }) => message) });
    }
    return verdict;
  }

  get members(): StreamHandle[] {
    return [this];
  }

  get isCaughtUp(): boolean {
    return this.status.error === null && this.status.numFilesOutstanding === 0;
  }

  /** Undefined unless the stream runs for ever here, or is followed. */
  get ledger(): Ledger | undefined {
    return this.steering?.ledger ?? this.peers?.follower?.ledger;
  }

  /** What this process last knew. Reading it asks no store. */
  get index(): FileIndex {
    const { current } = this.indexes;
    if (current) return current;
    throw new Error(`The stream has not been able to read its checkpoint yet. ${this.status.error ?? ''}`.trim());
  }

  /** As this process last knew them. A follower asks the databases if its leader knows better. */
  async rejections(): Promise<Rejections> {
    const followed = this.peers?.follower?.ledger;
    const known = new Rejections(this.ledger, !canReject(this.spec));
    return followed && known.totals.rejectedRows !== this.shown.rejectedRows ? Rejections.recount(followed) : known;
  }

  /** Resolves once the events' files are filtered out or in the checkpoint. */
  accept(notices: Notice[]): Promise<void> {
    if (this.takesEvents || !this.peers || foldersOf(this.spec).length === 0) return this.acceptHere(notices);
    return this.peers.forward(notices).catch((error) => this.refuseEvents(error));
  }

  get takesEvents(): boolean {
    return this.intake !== undefined;
  }

  async acceptHere(notices: Notice[]): Promise<void> {
    if (!this.intake) throw new Error(`The stream ${this.spec.name} is not running.`);
    await this.intake(notices).catch((error) => {
      if (this.intake) this.refuseEvents(error);
      throw error;
    });
  }

  setPaused(paused: boolean): Promise<boolean> {
    return this.act((ledger) => setPaused(ledger, paused));
  }

  retry(paths?: string[]): Promise<Retry> {
    return this.act((ledger) => retryFiles(ledger, paths));
  }

  async demand(what: 'trigger' | 'list'): Promise<void> {
    if (!runsForever(this.spec))
      throw new Refusal('The stream runs only once. Start the process again to run it again.');
    if (what === 'trigger' && this.status.paused) throw new Refusal('The stream is paused. Resume it first.');
    if (this.peers?.follower) await this.peers.demand(what);
    else this.demandHere(what);
  }

  /** A failing stream starts again at once, which both lists and loads. */
  demandHere(what: 'trigger' | 'list'): void {
    this.steering?.[what]();
    if (this.status.state === 'failing') this.restart.ring();
  }

  /** Lists the source to its end. False if the stream is not running. */
  async listNow(): Promise<boolean> {
    const { steering } = this;
    await steering?.listNow();
    return steering !== undefined;
  }

  run(supervision: Supervision, emit = this.emit): Promise<void> {
    this.executor = supervision.executor;
    const runtime: Partial<Runtime> = {
      indexes: this.indexes,
      onOpen: (spec) => {
        this.spec = spec;
      },
      onIntake: (intake) => {
        this.intake = intake;
        this.markStarted();
      },
      onSteering: (steering) => {
        this.steering = steering;
      },
    };
    return superviseStream(this.spec, { ...supervision, ...runtime }, emit, this.restart);
  }

  /** As `run`, for one turn as the leader. The stream does not stop with the turn. */
  lead(supervision: Supervision): Promise<void> {
    return this.run(supervision, (event) => event.type === 'stopped' || this.emit(event));
  }

  close(): void {
    this.indexes.close();
  }

  private refresh(now: number): void {
    const { spec, status } = this;
    const store = silentStoreOf(spec, now);
    if ((store === null) !== (status.silentStore === null)) this.emit({ type: 'silence', store });

    const index = this.indexes.current;
    if (!this.isOutdated || !index || index.isLost) return;
    this.isOutdated = false;
    const totals = index.history.totals();
    status.totals = { ...totals, rows: new Rejections(this.ledger).loaded(totals.rows) };
    Object.assign(status, trendOf(index.history, now));
  }

  private refuseEvents(error: unknown): never {
    const message = `Some events were not acknowledged, and will come again. ${messageOf(error)}`;
    this.emit({ type: 'warning', message });
    throw error;
  }

  /** A stream that is not running is steered as the command line would, so a failing source does not prevent a pause. */
  act<T>(action: (ledger: Ledger) => Promise<T>): Promise<T> {
    if (this.steering) return this.steering.act(action);
    const actOn = async (ledger: Ledger) => {
      const result = await action(ledger);
      this.emit({ type: 'paused', paused: ledger.isPaused });
      this.restart.ring();
      return result;
    };
    const followed = this.peers?.follower?.ledger;
    return followed ? actOn(followed) : inspect(this.spec, this.openStore, ({ ledger }) => actOn(ledger));
  }
}
