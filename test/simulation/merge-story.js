import assert from 'node:assert/strict';
import { parseStream } from '../../src/config/stream-section.js';
import { audit } from '../../src/operations/audit.js';
import { lakeFormat } from '../../src/sinks/registry.js';
import { asLines, expected, WAYS } from '../merging/model.js';
import { LATEST } from './network.js';
import { Process } from './processes.js';
import { TABLE_READERS } from './readers.js';
import { drawSetup, kindOf } from './setup.js';
import { LANDING, Objects } from './store.js';
import { Dice } from './world.js';

const TABLE = 's3://lake/current/';
const FILES = 5;

const subsetsOf = (items) => items.reduce((all, item) => all.flatMap((some) => [some, [...some, item]]), [[]]);

/** Files of changes, or snapshots, arrive in any order, while rivals merge them under faults and others tend the table. */
export class MergeStory {
  processes = [];
  #landed = [];
  /** The sets of files that the table may have had so far. */
  #applied = [[]];

  constructor(world) {
    const dice = new Dice(world.seed, 'story');
    const setup = drawSetup(dice, kindOf(world.seed).lake);
    Object.assign(this, { world, dice, setup, faults: { ...setup.faults, rate: setup.faults.rate / 2 } });
    const name = dice.pick([...Object.keys(WAYS), 'mirror']);
    world.count(`merge: ${name}`);
    this.way = WAYS[name];
    this.objects = new Objects(world, (url, bytes) => this.#see(url, bytes));
    const columns = ['id', 'a', 'b', 'seq', ...(this.way?.history ? ['__START_AT', '__END_AT'] : [])];
    this.reader = new TABLE_READERS[setup.lake](world, this.objects, TABLE, (row) => columns.map((it) => row[it]));
    this.spec = this.#spec();
  }

  async play() {
    const { world, dice } = this;
    const later = (act) => world.sleep(dice.spread(5, 3000), null).then(act);
    const files = this.way ? this.#changes() : this.#snapshots();
    while (files.length > 0) {
      for (const rows of files.splice(0, dice.between(1, 3))) this.#land(rows);
      const loads = Array.from({ length: dice.pick([1, 2, 2]) }, () => later(() => this.#load()));
      await Promise.all([...loads, this.reader.version >= 0 && later(() => this.#tend())]);
      await world.sleep(LATEST + 1, null);
    }
    this.faults.rate = 0;
    assert.ifError((await this.#load()).error);
    assert.deepEqual(
      asLines(this.reader.rows),
      this.#rowsAfter(this.#landed),
      'The stream has caught up, and its table differs.',
    );
    const { result, error } = await this.#start('audit', (it) => it.inspect(this.spec, (found) => audit(found, 0)));
    assert.deepEqual(result?.findings ?? error, []);
  }

  #changes() {
    const { between, pick, chance } = this.dice;
    const files = Array.from({ length: FILES }, () => []);
    const value = () => pick(['x', 'y', null]);
    for (let seq = 0; seq < 25; seq++) {
      const change = { id: between(0, 4), op: chance(0.25) ? 'D' : 'U', a: value(), b: value(), seq };
      for (const home of [seq % FILES, ...(chance(0.2) ? [between(0, FILES - 1)] : [])]) files[home].unshift(change);
    }
    return files;
  }

  /** An unchanged row keeps the date of its first snapshot, so `b` is that date too. */
  #snapshots() {
    const { pick, chance, next } = this.dice;
    const rowsOf = (seq) =>
      [0, 1, 2, 3].flatMap((id) => (id === 0 || chance(0.6) ? { id, a: pick(['x', 'y']), b: `${seq}`, seq } : []));
    const lots = Array.from({ length: FILES }, (_, seq) => [next.call(this.dice), rowsOf(seq)]);
    return lots.sort(([a], [b]) => a - b).map(([, rows]) => rows);
  }

  #rowsAfter(files) {
    if (this.way) return expected(files.flat(), this.way);
    return asLines((files.toSorted((a, b) => b[0].seq - a[0].seq)[0] ?? []).map(Object.values));
  }

  #land(rows) {
    this.objects.put(
      `${LANDING}a/${this.#landed.length}.json`,
      Buffer.from(rows.map((it) => `${JSON.stringify(it)}\n`).join('')),
    );
    this.#landed.push(rows);
  }

  /** After every commit the table has whole files, and all that it had before. */
  #see(url, bytes) {
    if (!url.startsWith(TABLE) || !this.reader.see(url.slice(TABLE.length), bytes)) return;
    const held = String(asLines(this.reader.rows));
    const isLater = (files) => this.#applied.some((earlier) => earlier.every((it) => files.includes(it)));
    this.#applied = subsetsOf(this.#landed).filter(
      (files) => isLater(files) && String(this.#rowsAfter(files)) === held,
    );
    assert(this.#applied.length > 0, `No files give what the table has after a commit: ${held}`);
  }

  #spec() {
    const { setup, way, dice } = this;
    const mode = way ? { mode: 'upsert', deleteWhen: "op = 'D'", ...way } : { mode: 'mirror', allowMassDelete: true };
    const stream = {
      source: `${LANDING}a/`,
      sink: {
        path: TABLE,
        format: setup.lake,
        keys: 'id',
        sequenceBy: 'seq',
        ...mode,
        ...setup.table,
        partitionBy: setup.partitionBy && 'a',
      },
      options: {
        inferColumnTypes: true,
        schemaHints: 'a STRING, b STRING',
        maxFilesPerTrigger: dice.between(1, 3),
        settleTime: 0,
        ...setup.receipts,
      },
      trigger: 'availableNow',
    };
    const asText = JSON.stringify(stream, (_, value) => (/number|boolean/.test(typeof value) ? String(value) : value));
    return {
      ...parseStream('one', JSON.parse(asText), { baseDir: '/', storage: new Map(), where: String }),
      cacheDir: undefined,
    };
  }

  #load() {
    return this.#start('load', (it) => it.load(this.spec));
  }

  #tend() {
    const table = { url: TABLE, settings: {} };
    const isVacuum = this.dice.chance(0.5);
    return this.#start(isVacuum ? 'vacuum' : 'optimize', async ({ openStore }) => {
      const store = await openStore(table);
      const request = { table, checkpoints: [], retention: 0 };
      const format = await lakeFormat(this.setup.lake);
      await (isVacuum ? format.vacuum(store, request, openStore) : format.optimize(store, {}));
    });
  }

  #start(name, job) {
    const process = new Process(this, `${name}#${this.processes.length}`);
    this.processes.push(process);
    return process.start(job).ended;
  }
}
