import { KeptBatches } from '../checkpoint/kept.js';
import type { Standing } from '../checkpoint/next-receipt.js';
import type { LineageRecord, OutputRecord } from '../checkpoint/receipt.js';
import { FIRST_ID } from '../checkpoint/receipt.js';
import type { LineageColumns } from '../columns/row-rules.js';
import { ConfigError } from '../errors.js';
import type { Layout } from '../loading/parts/writer.js';
import { lineageFields } from '../loading/stamper.js';
import { followAltered, namesOnly } from '../schema/altered.js';
import { mergeSchemas } from '../schema/compare.js';
import type { Field } from '../schema/data-type.js';
import { findField, hasDropped, struct, withoutDropped } from '../schema/data-type.js';
import type { Location } from '../storage/location.js';
import { below } from '../storage/location.js';
import type { OpenStore } from '../storage/open.js';
import type { ObjectStore } from '../storage/store.js';
import type { ParsedSink, SinkTraits } from './back-end.js';
import type { Amendment } from './mender.js';
import type { SinkSpec } from './registry.js';
import { sinkBackEnd } from './registry.js';
import type { Sink, SinkState, StreamIdentity } from './sink.js';

/** A piece of the user's SQL. `place` tells the user where it was written. */
export interface Sql {
  text: string;
  place: string;
}

/** One of a stream's sinks, as it is configured. */
export interface OutputSpec extends Omit<ParsedSink<SinkSpec>, 'url'> {
  /** It never changes, whatever the sink's name and place in the list. Until a stream is opened, it is a guess. */
  id: string;
  name: string;
  /** For people. It holds no secret. */
  url: string;
  traits: SinkTraits;
  /** Which rows it gets. A `retired` one gets none, but a receipt of an earlier release may still name it. */
  takes: 'result' | 'quarantine' | 'rescued' | 'retired';
  /** For its rows alone. `none` lets go of one that it had. */
  transform?: Sql | 'none';
  /** Its folder, unless that is in the stream's checkpoint. */
  folder?: Location;
  /** Where its parts are written, and where it keeps what is its own. */
  table: Location;
  checkpoint: Location;
}

export interface LineageOptions {
  /** By default, only the tables that Longshore creates get the columns. */
  lineage?: boolean;
  sourceFileColumn?: string;
  loadTimeColumn?: string;
}

export const LINEAGE_COLUMNS = { file: '_source_file', time: '_loaded_at' };

/** Gives a sink its id, and its places in the stream's checkpoint. */
export function placed(spec: Omit<OutputSpec, 'id' | 'table' | 'checkpoint'>, id: string, root: Location): OutputSpec {
  const name = id.replace('sink:', '');
  const checkpoint = id === FIRST_ID ? root : below(root, `sinks/${name}`);
  const { listed, folder, traits } = spec;
  if (listed?.entry) {
    // A checkpoint in its default place moves when the stream is renamed.
    const aside =
      folder && root.url.startsWith(folder.url) ? below(folder, `${traits.home}.table`) : below(root, 'table');
    return { ...spec, id, checkpoint, table: { ...listed, entry: { ...listed.entry, aside } } };
  }
  if (spec.folder || !spec.traits.home)
    return { ...spec, id, checkpoint, table: spec.folder ?? below(checkpoint, 'staged') };
  const table = below(root, name);
  return { ...spec, id, checkpoint, table, url: table.url };
}

/** One of a stream's sinks, opened. */
export class Output {
  readonly id: string;
  private reading: SinkState | undefined;
  /** As the last receipt has it. */
  private recorded: LineageRecord | undefined;

  constructor(
    readonly spec: OutputSpec,
    readonly sink: Sink,
    /** Where its parts are written. */
    readonly store: ObjectStore,
    readonly kept: KeptBatches,
    private readonly options: LineageOptions,
  ) {
    this.id = spec.id;
  }

  static async open(
    spec: OutputSpec,
    options: LineageOptions,
    checkpoint: ObjectStore,
    openStore: OpenStore,
  ): Promise<Output> {
    const store = await openStore(spec.table);
    const own = spec.id === FIRST_ID ? checkpoint : await openStore(spec.checkpoint);
    const sink = await sinkBackEnd(spec.sink.format).open(spec.sink, store, own);
    return new Output(spec, sink, store, new KeptBatches(checkpoint, store, spec.id.replace(':', '-')), options);
  }

  /** As it was last read, or committed to. */
  get state(): SinkState {
    if (!this.reading) throw new Error('The table has not been read yet.');
    return this.reading;
  }

  set state(state: SinkState) {
    this.reading = state;
  }

  /** `record` is what the last receipt says of it. */
  async read(stream: StreamIdentity, record?: OutputRecord): Promise<SinkState> {
    this.reading = await this.sink.read(stream, record?.table.version ?? Infinity);
    this.follow(record);
    return this.reading;
  }

  follow(record: OutputRecord | undefined): void {
    // Until a batch creates the table, another engine may still make it, without the columns.
    const isCreated = record && (record.table.id !== null || record.schema !== null);
    this.recorded = isCreated ? record.lineage : undefined;
  }

  /** The columns that its new rows get for their file and their time of loading, if any. */
  get lineage(): LineageRecord | undefined {
    const { state, recorded, options } = this;
    if (this.spec.takes === 'retired') return undefined;
    const known = recorded ?? state.lineage;
    if (!(options.lineage ?? (known !== undefined || (state.id === null && this.spec.traits.isTable))))
      return undefined;
    const file = options.sourceFileColumn ?? known?.file ?? LINEAGE_COLUMNS.file;
    const time = options.loadTimeColumn ?? known?.time ?? LINEAGE_COLUMNS.time;
    return { file, time, isWhole: state.marker < 0 || (recorded?.isWhole === true && recorded.file === file) };
  }

  /** The table's columns, but for those that lineage fills or has filled. */
  get dataColumns(): Field[] {
    const own = [this.lineage, this.recorded ?? this.state.lineage].flatMap(lineageFields);
    const columns = this.state.schema.filter(({ name }) => !findField(own, name));
    return followAltered(columns, namesOnly(this.state.altered));
  }

  /** How rows of `schema` are to be written, with the columns of `lineage` after theirs. */
  layoutFor(schema: Field[], lineage: LineageColumns | undefined): Layout {
    const added = lineageFields(lineage).map((field) => {
      const existing = findField(this.state.schema, field.name);
      if (!existing || existing.type.kind === field.type.kind) return { ...field, ...existing };
      const option = field.name === lineage?.file ? 'sourceFileColumn' : 'loadTimeColumn';
      throw new ConfigError(
        `${option}: ${this.sink.url} has a column ${existing.name} of another type. Choose another name.`,
      );
    });
    if (!hasDropped(struct(schema))) return this.sink.plan([...schema, ...added]);
    const layout = this.sink.plan([...withoutDropped(schema), ...added]);
    const read = mergeSchemas(layout.fields, schema).fields;
    // A column that the sink has left out must be rescued, so it is not read either.
    return { ...layout, read: read.filter(({ name, isDropped }) => isDropped || findField(layout.fields, name)) };
  }

  async amendments(): Promise<Amendment[]> {
    return (this.state.revision && (await this.sink.mender?.amendments())) || [];
  }

  /** What the next receipt says of it. */
  get standing(): Standing {
    const { id, version, marker, markerAt, revision } = this.state;
    const lineage = this.lineage ?? (this.recorded && { ...this.recorded, isWhole: false });
    return { name: this.spec.name, url: this.spec.url, lineage, table: { id, version, marker, markerAt, revision } };
  }
}
