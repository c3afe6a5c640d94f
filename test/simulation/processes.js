import { IndexKeeper } from '../../src/checkpoint/index-keeper.js';
import { runStreams } from '../../src/daemon/run-streams.js';
import { StreamHandle } from '../../src/daemon/stream-handle.js';
import { Refusal } from '../../src/errors.js';
import { runTask } from '../../src/executors/run-task.js';
import { inspect } from '../../src/stream/inspect.js';
import { runStream } from '../../src/stream/stream.js';
import { INJECTED, Network } from './network.js';
import { storeAt } from './store.js';

/** The errors that the engine may give when nothing is wrong but the store and its rivals. A refusal is not among them. */
const EXPECTED = new RegExp(
  [INJECTED, 'was deleted while its checkpoint was being made', 'it is said to exist, but cannot be read'].join('|'),
);

/** The same for warnings. One about a source file is left to the model. */
const EXPECTED_WARNINGS = new RegExp(
  [
    EXPECTED.source,
    'A value is rescued, as it is of another type',
    'Its files load again',
    '^Nothing is stored under',
    '^No file in .* matches',
    'Its rows are written there again',
    'do not fit s3://lake/',
    '" goes on',
    'The table is accepted as it is',
    'gets the batches from now on',
    'Some events were not acknowledged',
    'do not meet an expectation',
    'left the source without being loaded',
  ].join('|'),
);

/** One run of one command, with a network of its own. */
export class Process {
  isDead = false;
  pausedUntil = 0;
  /** Whether the story has given it cause to refuse. */
  mayRefuse = () => false;
  /** Called once its stream has taken up the config. */
  onStarted = undefined;
  /** Set if it is a daemon. */
  handle = undefined;
  #stop = new AbortController();
  #held = [];
  #isCommand = false;
  #end;
  #network;

  constructor({ world, objects, faults, setup }, name) {
    this.world = world;
    this.name = name;
    this.objects = objects;
    this.slowness = world.dice.spread(2, 60);
    this.#network = new Network(world, this, faults);
    this.openStore = async ({ url }) => storeAt(url, objects, this.#network, setup.storeKind);
  }

  /** `ended` then resolves to `{ result }`, `{ error }`, or `{}` if it was killed. */
  start(job) {
    const { world } = this;
    this.ended = new Promise((resolve) => (this.#end = resolve));
    world.after(0, this, () =>
      job(this).then(
        (result) => this.#exit({ result }),
        (error) => {
          if (error !== this.#stop.signal.reason) this.#hear(error);
          this.#exit({ error });
        },
      ),
    );
    return this;
  }

  /** Nothing of it runs again: no `catch`, no `finally`, no timer. */
  kill() {
    this.#exit({});
  }

  stop() {
    this.world.after(0, this, () => this.#stop.abort());
  }

  pause() {
    const length = this.world.dice.spread(500, 90_000);
    this.pausedUntil = Math.max(this.pausedUntil, this.world.now + length);
    return length;
  }

  /** A run that ends by itself. */
  async load(spec) {
    const indexes = new IndexKeeper(spec);
    this.#held.push(indexes);
    await runStream(spec, { ...this.#runtime, indexes }, {}, (event) => this.#see(event));
    // A run that a fault has made leave a file aside exits with 3, and has not caught up.
    const isLeft = ({ reason }) =>
      /is set aside/.test(reason) && !this.objects.locked.has(/s3:\S+(?=: )/.exec(reason)[0]);
    const left = this.#network.hasMetOutage && indexes.current.failed().find(isLeft);
    if (left) throw new Error(`${left.path} is set aside after ${INJECTED} outage`);
  }

  /** A daemon, which starts its stream again after each failure. */
  serve(spec) {
    this.handle = new StreamHandle(spec, this.openStore, (_, event) => this.#see(event));
    this.#held.push(this.handle);
    return runStreams([this.handle], { ...this.#runtime, overrides: {}, isFatal: () => false });
  }

  /** As a webhook's request. An event that is not accepted is lost. */
  notify(url, delay) {
    const [bucket, ...key] = url.split('/').slice(2);
    const hint = { kind: 'file', store: { cloud: 'aws', bucket }, keys: [key.join('/')] };
    this.world.after(delay, this, () =>
      this.handle.accept([hint]).then(
        () => this.world.count('accepted event'),
        () => {},
      ),
    );
  }

  inspect(spec, job) {
    this.#isCommand = true;
    return inspect({ ...spec, cacheDir: undefined }, this.openStore, (inspection) => {
      this.#held.push(inspection.index);
      return job(inspection).finally(() => this.#held.pop());
    });
  }

  /** What a command that rewrites rows is lent. */
  get bench() {
    return { ...this.#runtime, dryRun: false };
  }

  get #runtime() {
    const { openStore } = this;
    const executor = { capacity: 2, run: async (task) => runTask(structuredClone(task), openStore) };
    return { executor, openStore, signal: this.#stop.signal };
  }

  #see(event) {
    if (this.isDead) return;
    if (event.type === 'started') this.onStarted?.();
    if (event.type === 'upkeep') this.world.count(event.job);
    if (event.type === 'error') this.#hear(event.error);
    if (event.type !== 'warning') return;
    this.world.note(`${this.name} warns: ${event.path ?? ''} ${event.message}`);
    if (!event.path && !EXPECTED_WARNINGS.test(event.message)) this.world.fail(new Error(event.message));
  }

  #hear(error) {
    if (this.isDead) return;
    this.world.note(`${this.name} says: ${error.message}`);
    // A command or a follower may have opened what a refused run left, which a rename then replaces.
    const isLooking = this.#isCommand || this.handle?.status.role === 'follower';
    const isRefusal = error instanceof Refusal || (isLooking && /was deleted or replaced/.test(error.message));
    if (isRefusal && this.mayRefuse()) this.world.count('refusal');
    else if (!EXPECTED.test(error.message)) this.world.fail(error);
  }

  #exit(outcome) {
    if (this.isDead) return;
    this.isDead = true;
    this.world.note(`${this.name} ${'result' in outcome ? 'is done' : outcome.error ? 'gives up' : 'is killed'}`);
    this.world.after(0, undefined, () => {
      this.release();
      this.#end(outcome);
    });
  }

  release() {
    for (const it of this.#held.splice(0)) it.close();
  }
}
