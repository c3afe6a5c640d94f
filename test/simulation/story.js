import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { audit } from '../../src/operations/audit.js';
import { recover } from '../../src/operations/recover.js';
import { lakeFormat } from '../../src/sinks/registry.js';
import { aggregateNames } from '../../src/steps/sql/row-wise.js';
import { setPaused } from '../../src/stream/actions.js';
import { Judge } from './judge.js';
import { Landing } from './landing.js';
import { MergeStory } from './merge-story.js';
import { covers, Model } from './model.js';
import { LATEST } from './network.js';
import { addFiles, OPERATIONS, preferences } from './operations.js';
import { Process } from './processes.js';
import { drawPlan, drawSetup, kindOf, neighbourOf, specOf, withOutputs } from './setup.js';
import { Objects } from './store.js';
import { Dice } from './world.js';

const HOUR = 3_600_000;
/** A file on a disk is read once it has been left alone for a second. */
const SETTLED = 1100;

/** What the engine works out once in a process must not be part of whichever seed comes first. */
export function warmUp(world) {
  return world.run(aggregateNames);
}

/** Plays one seed. `folder` is for the caches, which are real SQLite files. */
export async function simulate(world, folder) {
  const story = kindOf(world.seed).merges ? new MergeStory(world) : new Story(world, folder);
  await world.run(() => story.play());
  for (const process of story.processes) process.release();
  rmSync(folder, { recursive: true, force: true });
  const { failure, tally, fingerprint } = world;
  return { failure, tally, fingerprint };
}

/** A few rounds. Before each, people do something to the stream or its files. In each, processes run under faults. */
class Story {
  processes = [];
  model = new Model();
  /** A run has started with the plan, and no process of an earlier plan can undo that. */
  isTakenUp = false;
  /** The model has been checked, and nothing has been done since. */
  isCaughtUp = false;
  mayBePaused = false;
  /** The plans whose last run was begun after all that people have done, and succeeded. */
  #finished = new Set();
  #doneAt = 0;
  #hasStragglers = false;
  #specs = new Map();
  #turns = 0;
  #names = 0;

  constructor(world, folder) {
    Object.assign(this, { world, folder, dice: new Dice(world.seed, 'story') });
    this.setup = drawSetup(this.dice, kindOf(world.seed).lake);
    this.faults = { ...this.setup.faults };
    this.plan = drawPlan(this.dice, this.setup);
    this.neighbour = this.setup.hasNeighbour ? neighbourOf(this.plan) : undefined;
    this.objects = new Objects(world, (url, bytes) => this.judge.see(url, bytes));
    this.landing = new Landing(this, (file) => this.#onChange(file));
    this.judge = new Judge(this);
    this.judge.watch(this.plan);
  }

  async play() {
    const { world, dice, setup } = this;
    world.note(JSON.stringify([setup, this.plan]));
    if (setup.sql) world.count(`SQL: ${setup.sql.place}`);
    this.landing.add(`${this.plan.sources[0].area}/x/`);
    addFiles(this);
    for (let rounds = dice.pick(setup.overwrites ? [2, 3, 3] : [2, 2, 2, 3]); rounds > 0; rounds--) {
      // A second run has to overwrite the first before a file of an earlier run can come back.
      const overwrites = setup.overwrites && rounds === 2 && dice.chance(0.6);
      if (this.processes.length > 0) await (overwrites ? addFiles(this) : this.#operate());
      await this.#round();
      if (dice.chance(this.plan.sinks.length > 1 ? 0.25 : 0.08) && !setup.overwrites) await this.#leaveUncommitted();
      // Which run a file comes in is known only if the run before has ended.
      if (setup.overwrites || (this.#plans.every((it) => this.#finished.has(it)) && !this.mayBePaused))
        await this.#catchUp();
    }
    await this.#catchUp();
    await this.withoutFaults(() => this.#audit());
  }

  planFor({ url }) {
    return this.neighbour && covers(this.neighbour, url) ? this.neighbour : this.plan;
  }

  freshName() {
    return `name${++this.#names}`;
  }

  /** The operator edits the config. Processes that are running keep the old one. */
  edit(changes) {
    this.plan = withOutputs(this.setup, { ...this.plan, ...changes });
    this.world.note(JSON.stringify(this.plan));
    this.isTakenUp = false;
    this.#hasStragglers = this.processes.some(({ isDead }) => !isDead);
    this.judge.watch(this.plan);
    this.model.onNewPlan();
    this.#touch();
  }

  /** A run with a wrong config must not succeed, nor change any row, though it has a new file before it. */
  async expectRefusal(changes) {
    const { judge, landing, plan, setup } = this;
    const before = judge.snapshot();
    landing.add(`${plan.sources[0].area}/x/`);
    await this.wait(SETTLED);
    const process = this.#start('mistake', (it) => it.load(specOf(setup, { ...plan, ...changes })));
    process.mayRefuse = () => true;
    assert(!('result' in (await process.ended)), 'A run that must be refused has succeeded.');
    await this.#quiet();
    assert.deepEqual(judge.snapshot(), before, 'A run that must be refused has changed rows.');
  }

  /** Any command may be refused until a run has taken up the config. */
  async command(name, job, mayRefuse = () => false) {
    const { plan, isTakenUp } = this;
    const process = this.#start(name, (it) =>
      it.inspect(this.#specOf(plan), (inspection) => job(inspection, it.bench)),
    );
    process.mayRefuse = () => !isTakenUp || this.#hasStragglers || this.plan !== plan || mayRefuse();
    const outcome = await process.ended;
    // A request that it gave up on may still arrive.
    this.#touch('result' in outcome ? 0 : LATEST);
    return outcome;
  }

  /** The checkpoint is deleted, and rebuilt from the tables. A try that a fault ends is repeated. */
  async loseCheckpoint() {
    const spec = this.#specOf(this.plan);
    for (const url of this.objects.under(spec.checkpoint.url)) this.objects.remove(url);
    const rebuild = () => {
      const process = this.#start('recover', ({ openStore }) =>
        recover({ ...spec, cacheDir: undefined }, openStore, {}),
      );
      process.mayRefuse = () => true;
      return process.ended;
    };
    const isDone = 'result' in (await rebuild());
    await this.#quiet();
    await this.withoutFaults(async () => {
      const { error } = isDone ? {} : await rebuild();
      if (error && !error.message.includes('nothing to recover')) throw error;
    });
    this.#touch();
  }

  serve(plan, host) {
    const { dice, setup } = this;
    const spec = specOf(setup, plan, dice.pick(['default', { processingTime: '1 second' }]));
    const failover = setup.failover ? { replica: host, timeout: 10_000 } : undefined;
    return this.#run(plan, host, (it, cacheDir) => it.serve({ ...spec, failover, cacheDir }));
  }

  async resume() {
    if (!this.mayBePaused) return;
    if (!this.isTakenUp) await succeed(this.#load(this.plan, 'x').ended);
    await succeed(this.command('resume', ({ ledger }) => setPaused(ledger, false)));
    this.mayBePaused = false;
  }

  async withoutFaults(job) {
    this.faults.rate = 0;
    await job();
    this.faults.rate = this.setup.faults.rate;
  }

  /** What the stream calls a file. */
  pathOf({ ledger }, url) {
    const sources = Object.entries(ledger.head.sources).filter(([, { isRemoved }]) => !isRemoved);
    const [id, { root }] = sources.find(([, it]) => url.startsWith(it.root)) ?? ['0', { root: '' }];
    return (id === '0' ? '' : `${id}://`) + url.slice(root.length);
  }

  wait(delay) {
    return this.world.sleep(delay, null);
  }

  get #plans() {
    return this.neighbour ? [this.plan, this.neighbour] : [this.plan];
  }

  #specOf(plan) {
    if (!this.#specs.has(plan)) this.#specs.set(plan, specOf(this.setup, plan));
    return this.#specs.get(plan);
  }

  async #operate(isLive = false) {
    for (const name of preferences(this.world.seed, this.#turns++)) {
      const operation = OPERATIONS[name];
      const targets = () => operation.targets?.(this) ?? [true];
      if ((isLive && !operation.isLive) || targets().length === 0) continue;
      if (operation.settles) await this.#catchUp();
      if (targets().length === 0) continue;
      this.world.note(`Somebody is to ${name}.`);
      this.world.count(name);
      return operation.act(this, this.dice.pick(targets()));
    }
  }

  async #round() {
    const { dice, setup } = this;
    const later = (act, delay = dice.spread(5, 3000)) => this.wait(delay).then(act);
    const hosts = ['x', 'y', 'z'].slice(
      0,
      dice.pick(setup.isCrowded ? [3] : setup.sql || setup.overwrites ? [1, 1, 2] : [1, 1, 1, 2, 2, 3]),
    );
    if (setup.isCrowded) addFiles(this);
    // With a sink that overwrites, a change in mid-run could belong to either of two runs.
    const meddlings = setup.overwrites ? 0 : dice.pick([0, 1, 1, 2]);
    if (setup.storeKind.landsOnDisk && (setup.overwrites || dice.chance(0.7))) await this.wait(SETTLED);
    await Promise.all([
      ...hosts.map((host) => later(() => this.#work(this.plan, host))),
      this.neighbour && later(() => this.#work(this.neighbour, 'n')),
      ...Array.from({ length: meddlings }, () => later(() => this.#operate(true))),
      dice.chance(0.25) && later(() => this.#tend()),
    ]);
    await this.#quiet();
  }

  /** A run that ends by itself, or a daemon that is stopped or killed. */
  #work(plan, host) {
    const { world, dice, setup } = this;
    if (!dice.chance(setup.failover || setup.notifications ? 0.7 : 0.15)) return this.#load(plan, host).ended;
    const [daemon, end] = [this.serve(plan, host), dice.pick(['kill', 'stop'])];
    world.after(dice.spread(500, setup.failover ? 20_000 : 6000), daemon, () => daemon[end]());
    return daemon.ended;
  }

  #load(plan, host) {
    const startedAt = this.world.now;
    return this.#run(plan, host, async (it, cacheDir) => {
      await it.load({ ...this.#specOf(plan), cacheDir });
      if (startedAt > this.#doneAt && !this.#hasStragglers) this.#finished.add(plan);
    });
  }

  #run(plan, host, job) {
    // Without a folder, the index starts empty, as after a wipe.
    const cacheDir = this.setup.hasCaches && this.dice.chance(0.7) ? join(this.folder, host) : undefined;
    const process = this.#start(`${plan.name}@${host}`, (it) => job(it, cacheDir));
    this.model.onStart(plan);
    // A follower only looks at the stream, as a command does.
    const mayFollowEarly = this.setup.failover && !this.isTakenUp;
    process.mayRefuse = () => this.#hasStragglers || (mayFollowEarly && process.handle?.status.role !== 'leader');
    process.onStarted = () => (this.isTakenUp ||= plan === this.plan && !this.#hasStragglers);
    return process;
  }

  #onChange(file) {
    const { world, faults, setup } = this;
    world.note(`${file.name} is ${file.url}: ${JSON.stringify(file.text)}`);
    this.model.onChange(file);
    this.#touch(setup.storeKind.landsOnDisk ? SETTLED : 0);
    // Under faults an event can be lost, late or doubled.
    for (const process of setup.notifications ? this.processes.filter(({ handle }) => handle) : [])
      for (let count = faults.rate > 0 ? world.dice.between(0, 2) : 1; count > 0; count--)
        process.notify(file.url, world.dice.spread(1, 2000));
  }

  /** Somebody has done something, which runs are sure to see after `delay`. */
  #touch(delay = 0) {
    this.#doneAt = Math.max(this.#doneAt, this.world.now + delay);
    this.#finished.clear();
    this.isCaughtUp = false;
  }

  /** No process lives, and requests that were late arrive. */
  async #quiet() {
    await this.wait(LATEST + 1);
    this.#hasStragglers = false;
    this.model.onQuiet();
  }

  /** One run, with no faults, has to finish the job. */
  async #catchUp() {
    if (this.isCaughtUp) return;
    await this.withoutFaults(async () => {
      await this.resume();
      await this.#quiet();
      for (const plan of this.#plans) if (!this.#finished.has(plan)) await succeed(this.#load(plan, 'x').ended);
    });
    this.model.onQuiet();
    this.judge.checkCaughtUp();
    this.isCaughtUp = true;
  }

  /** Chance seldom ends a round between a receipt and its commit. So long then passes that vacuums find orphans. */
  async #leaveUncommitted() {
    const { dice, judge, objects, plan } = this;
    this.landing.add(`${plan.sources[0].area}/x/`);
    await this.wait(SETTLED);
    const doomed = this.#load(plan, 'x');
    judge.onRows = () => doomed.kill();
    await doomed.ended;
    judge.onRows = undefined;
    await this.wait(2 * HOUR);
    for (const { url, files, format, isSpared } of judge.tables) {
      if (dice.chance(0.4)) await this.#vacuum(url, format);
      else if (dice.chance(0.8)) {
        // Another engine's VACUUM knows nothing of receipts, and spares only the log.
        judge.excuse(url);
        for (const key of objects.under(url).map((it) => it.slice(url.length)))
          if (!isSpared(key) && !files.has(key)) objects.remove(url + key);
      }
    }
    await this.#quiet();
  }

  #tend() {
    const { url, format } = this.dice.pick(this.judge.tables) ?? {};
    if (!url) return undefined;
    if (this.dice.chance(0.4)) return this.#vacuum(url, format);
    return this.#start('optimize', async ({ openStore }) =>
      (await lakeFormat(format)).optimize(await openStore({ url }), {}),
    ).ended;
  }

  #vacuum(url, format) {
    const table = { url, settings: {} };
    const checkpoints = this.dice.chance(0.5) ? this.#plans.map((it) => this.#specOf(it).checkpoint) : [];
    return this.#start('vacuum', async ({ openStore }) => {
      const store = await openStore(table);
      const { files } = await (await lakeFormat(format)).vacuum(store, { table, checkpoints, retention: 0 }, openStore);
      for (const { kind } of files) this.world.count(`vacuumed: ${kind}`);
    }).ended;
  }

  /** In the end, what the engine says must be true as well. */
  #audit() {
    const { plan, judge, landing } = this;
    const check = async (it) => {
      const { findings } = await audit(it, 0);
      assert.deepEqual(
        findings.filter(({ kind }) => kind !== 'changed'),
        [],
      );
      for (const file of landing.files.filter(({ url }) => covers(plan, url)))
        judge.checkStatus(file, plan, it.index.statuses.of(this.pathOf(it, file.url)));
      for (const { url, files, format } of judge.tables) {
        const table = await (await lakeFormat(format)).readable(await it.stores.openStore({ url }));
        const paths = [...table.files.values()].map((file) => table.describe(file).key);
        assert.deepEqual(paths.sort(), [...files.keys()].sort(), 'The log no longer says what was committed.');
      }
    };
    return succeed(this.command('audit', check));
  }

  #start(name, job) {
    const process = new Process(this, `${name}#${this.processes.length}`);
    this.processes.push(process);
    return process.start(job);
  }
}

async function succeed(ended) {
  const { error } = await ended;
  if (error) throw error;
}
