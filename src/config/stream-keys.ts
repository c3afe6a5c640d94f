import { z } from 'zod';
import { type Declarations, shapeOf } from '../declared-options.js';
import { choice, flag, interval } from '../option-values.js';
import type { Trigger } from '../stream/spec.js';
import { section } from './sections.js';

export const TRIGGER = {
  processingTime: { value: interval, about: 'Runs a batch at the start, and then on multiples of this interval.' },
  availableNow: { value: flag, about: 'Loads the files of one listing, in as many batches as that takes, and ends.' },
  once: { value: flag, about: 'Loads everything in one batch, whatever the limits on a batch say, and ends.' },
  default: { value: flag, about: 'Runs a batch as soon as a file is due, as a stream with no trigger does.' },
} satisfies Declarations;

const trigger = z
  .preprocess((value) => (typeof value === 'string' ? { [value]: 'true' } : value), section(shapeOf(TRIGGER)).partial())
  .refine((it) => Object.values(it).filter((value) => value !== false).length <= 1, { error: 'choose one trigger' })
  .transform(({ processingTime, availableNow, once }): Trigger => {
    if (processingTime) return { kind: 'processingTime', interval: processingTime };
    return { kind: availableNow ? 'availableNow' : once ? 'once' : 'default' };
  });

const lasting = interval.refine((ms) => ms > 0, { error: 'must be longer than 0' });

const sinkValue = z.union([z.string(), z.array(z.string()), z.record(z.string(), z.string())], {
  error: 'must be a value, a list or a mapping',
});

const optionValue = z.union([z.string(), z.array(z.string())], { error: 'must be a single value' });

export const SINK_KEYS = {
  path: {
    value: z.string().optional(),
    about: 'Gives the location of a lake table, or of a folder of plain files.',
    see: 'config.md#locations',
  },
  url: {
    value: z.string().optional(),
    about: 'Gives the URL of a database to load into, in place of `path`.',
    see: 'databases.md#loading-into-a-table',
  },
  module: {
    value: z.string().optional(),
    about: 'Names a JavaScript module whose default export is given each batch, in place of `path`.',
    see: 'library.md#in-a-config',
  },
  transform: {
    value: z.string().optional(),
    about: "Gives SQL for this sink alone. Its `batch` is what the stream's transform and expectations let through.",
    see: 'transforms.md#several-sinks',
  },
} satisfies Declarations;

const sink = z
  .object(shapeOf(SINK_KEYS))
  .catchall(sinkValue)
  .superRefine(({ path, url, module, format, table }, context) => {
    if (module !== undefined || /^foreachBatch$/i.test(String(format))) {
      if ((path ?? url) === undefined && /^foreachBatch$/i.test(String(format ?? 'foreachBatch'))) return;
      const message = 'a foreachBatch sink has a module, and no path, url or other format';
      return context.addIssue({ code: 'custom', path: ['module'], message });
    }
    const [needed, other] = url !== undefined || /^jdbc$/i.test(String(format)) ? ['url', 'path'] : ['path', 'url'];
    if ((path ?? url ?? table) === undefined)
      context.addIssue({ code: 'custom', path: [needed], message: 'it is missing' });
    else if ({ path, url }[other] !== undefined) {
      context.addIssue({ code: 'custom', path: [other], message: 'a database has a url, and no path' });
    }
  });

export const SOURCE_KEYS = {
  url: {
    value: z.string(),
    about:
      "Gives the source's location, when the source is written as a mapping. The mapping's other keys are options " +
      'for this source.',
  },
} satisfies Declarations;

/** As a mapping, it is a URL with its options. */
const source = z.preprocess(
  (it) => (typeof it === 'string' ? { url: it } : it),
  z.object(shapeOf(SOURCE_KEYS)).catchall(optionValue),
);

export const LOOKUP_KEYS = {
  url: {
    value: z.string(),
    about:
      "Gives the location of the lookup's files or table, the URL of its database, or its name in `catalog`. The " +
      "lookup's other keys are the options for reading it.",
  },
  refresh: {
    value: interval.optional(),
    about: 'Sets the least time between two checks of whether the lookup has changed.',
    default: 'it is checked before each batch, or every 5 minutes for a database',
  },
  catalog: {
    value: z.record(z.string(), z.string()).optional(),
    about: "Gives the Iceberg catalog that holds the lookup, with the same keys as a sink's `catalog`.",
  },
} satisfies Declarations;

const lookup = z.preprocess(
  (it) => (typeof it === 'string' ? { url: it } : it),
  z.object(shapeOf(LOOKUP_KEYS)).catchall(optionValue),
);

export const EXPECTATION = {
  condition: { value: z.string(), about: 'Gives the SQL condition that each row should meet. Null counts as not met.' },
  onViolation: {
    value: choice('count', 'quarantine', 'fail').default('count'),
    about:
      'Says what happens to a row that does not meet the condition. With `count` it is counted and written like ' +
      'any other, with `quarantine` it goes to the `quarantine` sink instead, and with `fail` it stops the stream.',
  },
} satisfies Declarations;

export const WINDOW = {
  length: {
    value: interval,
    about: "Sets how far back a window reaches. It must be a multiple of the trigger's interval.",
  },
  slide: {
    value: interval.optional(),
    about: "Sets how often a window ends. It must be a multiple of the trigger's interval.",
    default: "the trigger's interval, or `length` if there is no trigger",
  },
} satisfies Declarations;

const expectation = z.preprocess(
  (it) => (typeof it === 'string' ? { condition: it } : it),
  section(shapeOf(EXPECTATION)),
);

/** A name that starts with a letter keeps its place in a mapping, and fits in a path and in a metric's label. */
function named<Value>(value: z.ZodType<Value>) {
  return z.record(z.string(), value).superRefine((all, context) => {
    const unfit = Object.keys(all).find((name) => !/^[a-z][\w-]{0,99}$/i.test(name) || name in Object.prototype);
    const message = 'a name starts with a letter, and has up to 100 letters, digits, _ and -';
    if (unfit !== undefined) context.addIssue({ code: 'custom', path: [unfit], message });
  });
}

export const KEYS_OF_STREAM = {
  source: {
    value: source.optional(),
    about:
      'Says where the files land, or gives the URL of a database. It is a location, or a mapping of `url` and ' +
      'options.',
    see: 'config.md#locations',
  },
  sources: {
    value: named(source).optional(),
    about: 'Maps names to several sources, in place of `source`.',
    see: 'transforms.md#several-sources',
  },
  options: {
    value: z.record(z.string(), optionValue).default({}),
    about: "Holds the stream's options, such as `format` or `inferColumnTypes`.",
  },
  schema: {
    value: z.string().optional(),
    about:
      'Gives every column and its type as DDL, such as `id BIGINT, name STRING`. It takes the same forms as ' +
      '`schemaHints`.',
    default: 'the schema is inferred',
    see: 'schema.md#declaring-types',
  },
  metadataColumn: {
    value: z.string().optional(),
    about:
      'Adds a column of this name, which is a struct of `file_path`, `file_name`, `file_size`, `file_block_start`, ' +
      '`file_block_length` and `file_modification_time`.',
    see: 'lineage.md#more-about-the-file',
  },
  checkpointLocation: {
    value: z.string().optional(),
    about:
      'Says where the stream keeps its receipts, which record what it has loaded. It is required if the first sink ' +
      'has no folder for them, as with a database.',
    default: 'inside the first sink',
    see: '../design/checkpoint.md#where-it-is',
  },
  renamedFrom: {
    value: z.string().optional(),
    about: 'Gives the name that the stream had before, so that it carries on from there.',
    see: 'streams.md#renaming',
  },
  allowOverlap: {
    value: z.string().optional(),
    about: 'Lets the stream load files that another stream has already loaded into its table, if it is `true`.',
    default: '`false`',
    see: 'streams.md#several-streams-in-one-table',
  },
  trigger: {
    value: trigger.prefault({}),
    about:
      'Says when batches run. It is `availableNow`, `once`, or a mapping such as `{ processingTime: 10 seconds }`.',
    default: 'as files arrive',
    see: 'config.md#triggers',
  },
  expectEvery: {
    value: lasting.optional(),
    about: "Sets how long the source may be quiet before the stream's health says so.",
    see: 'api.md#is-it-healthy',
  },
  behindAfter: {
    value: lasting.optional(),
    about: "Sets how old a waiting file may be before the stream's health says that it is behind.",
    default: "10 minutes plus the trigger's `processingTime`",
    see: 'api.md#is-it-healthy',
  },
  transform: {
    value: z.string().optional(),
    about:
      'Gives SQL that runs on each batch, whose rows are in the table `batch`. `none` removes the transform that a ' +
      'stream had.',
    see: 'transforms.md#transform',
  },
  lookups: {
    value: named(lookup).optional(),
    about: 'Maps names to small tables that the SQL can join. Each is a location, or a mapping.',
    see: 'transforms.md#lookups',
  },
  window: {
    value: section(shapeOf(WINDOW)).optional(),
    about: 'Runs the transform on a window of recent batches, rather than on each batch.',
    see: 'transforms.md#windows',
  },
  // `none` is taken out first, as a union would hide what is wrong with an expectation.
  expectations: {
    value: z.preprocess((it) => (it === 'none' ? null : it), named(expectation).nullable().default({})),
    about:
      'Maps names to conditions that count rows, quarantine them or fail the stream. Each is a condition in SQL, ' +
      'or a mapping. `none` removes one expectation that a stream had, or all of them.',
    see: 'transforms.md#expectations',
  },
  sink: {
    value: sink.optional(),
    about:
      "Says where the rows go, such as `{ format: delta, path: ./table }`. Its other keys are the sink's options, " +
      'without `sink.` in front.',
  },
  sinks: {
    value: named(z.preprocess((it) => (it === 'none' ? null : it), sink.nullable())).optional(),
    about:
      "Maps names to several sinks, in place of `sink`. `none` in a sink's place removes a sink that the stream " +
      'had.',
    see: 'transforms.md#several-sinks',
  },
  quarantine: {
    value: sink.optional(),
    about: 'Gives the sink for the rows that an expectation quarantines.',
    default: 'a Delta table in the checkpoint',
    see: 'transforms.md#expectations',
  },
  // `drop` is taken out first, as a union would hide what is wrong with a sink.
  rescued: {
    value: z.preprocess((it) => (it === 'drop' ? null : it), sink.nullish()),
    about:
      'Gives a sink for the rows whose rescued values the transform leaves out. They go there as they were loaded, ' +
      'unmasked. `drop` lets those values go without a warning.',
    default: 'such rows are counted, and a warning names their files',
    see: 'transforms.md#masking-and-rescued-values',
  },
} satisfies Declarations;

export const stream = section(shapeOf(KEYS_OF_STREAM));

export type Stream = z.infer<typeof stream>;
export type SinkValue = z.infer<typeof sinkValue>;
