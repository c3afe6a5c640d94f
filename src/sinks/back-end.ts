import type { NotationOptions } from '../columns/notation.js';
import { GivenOptions } from '../given-options.js';
import type { Location } from '../storage/location.js';
import type { StorageSettings } from '../storage/settings.js';
import type { ObjectStore } from '../storage/store.js';
import type { GlueOptions } from './glue/options.js';
import type { LakeFormat } from './lake/format.js';
import type { MergeSpec, SinkMode } from './merge/options.js';
import type { Sink } from './sink.js';

/** What the rest of Longshore may know of a kind of sink. */
export interface SinkTraits {
  /** It is a table, which gets the columns of lineage when it is created. */
  isTable: boolean;
  /** Its versions are those that its readers see. */
  hasVersions: boolean;
  /** It can refuse single rows, and gives text the types of its own columns. */
  judgesRows: boolean;
  /** It runs the user's code, which may keep the process alive. */
  runsCode: boolean;
  /** Where in its folder the checkpoints are by default. Undefined if it has no folder, and so needs checkpointLocation. */
  home: string | undefined;
}

/** A sink as the user wrote it, with what it may need to know of its stream. */
export interface SinkRequest {
  format: string;
  /** Its path, URL or module. */
  target: string;
  entries: [string, string][];
  stream: {
    root: string;
    rescuedColumn: string;
    metadataColumn?: string;
    notations?: NotationOptions[];
    widensTypes: boolean;
  };
  baseDir: string;
  /** By canonical URL prefix. */
  storage: Map<string, StorageSettings>;
  /** A program's own code. */
  handler?: unknown;
  where(key: string): string;
  warn(message: string): void;
}

export interface ParsedSink<Spec> {
  sink: Spec;
  mode: SinkMode;
  merge?: MergeSpec;
  /** For people, where it has no folder. It holds no secret. */
  url?: string;
  /** Where a catalog holds it. */
  listed?: Location;
  /** It has no folder that could hold a checkpoint, though others of its kind do. */
  isHomeless?: boolean;
  /** The entry in Glue that it keeps. */
  glue?: GlueOptions;
  /** It takes its rows only once they have waited in the checkpoint. */
  needsStaging?: boolean;
  /** It has no type for a VARIANT, so rows with one wait too, and it gets their JSON as a STRING. */
  lacksVariant?: boolean;
  /** It widens a column's type to hold a value. */
  widensTypes?: boolean;
  maxBatchBytes?: number;
  /** The options as they were written, under `sink.` and their proper names, less the secrets. */
  given: Record<string, string>;
}

/** One kind of sink. Only `open` loads its code. */
export interface SinkBackEnd<Spec> {
  formats: readonly string[];
  /** Its options, which may be written without `sink.`. */
  names: string[];
  traits: SinkTraits;
  parse(request: SinkRequest): ParsedSink<Spec>;
  /** `table` is where its parts are written, and `checkpoint` where it keeps what is its own. */
  open(spec: Spec, table: ObjectStore, checkpoint: ObjectStore): Promise<Sink>;
  /** For a lake table: what tasks and commands do to it with no stream. */
  lake?(): Promise<LakeFormat>;
}

/** The options of a request, of which only `names` and `format` are allowed. */
export function sinkOptions({ entries, format, where }: SinkRequest, names: string[]): GivenOptions {
  return new GivenOptions(
    entries,
    ['format', ...names],
    where,
    `${format === 'iceberg' ? 'an' : 'a'} ${format} sink`,
    'sink.',
  );
}
