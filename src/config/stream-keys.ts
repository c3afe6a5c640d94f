import { z } from 'zod';
import { choice, flag, interval } from '../option-values.js';
import type { Trigger } from '../stream/spec.js';
import { section } from './sections.js';

const trigger = z
  .preprocess(
    (value) => (typeof value === 'string' ? { [value]: 'true' } : value),
    section({ processingTime: interval, availableNow: flag, once: flag, default: flag }).partial(),
  )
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

const sink = z
  .object({
    path: z.string().optional(),
    url: z.string().optional(),
    module: z.string().optional(),
    transform: z.string().optional(),
  })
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

/** As a mapping, it is a URL with its options. */
const source = z.preprocess(
  (it) => (typeof it === 'string' ? { url: it } : it),
  z.object({ url: z.string() }).catchall(optionValue),
);

const lookup = z.preprocess(
  (it) => (typeof it === 'string' ? { url: it } : it),
  z
    .object({ url: z.string(), refresh: interval.optional(), catalog: z.record(z.string(), z.string()).optional() })
    .catchall(optionValue),
);

const expectation = z.preprocess(
  (it) => (typeof it === 'string' ? { condition: it } : it),
  section({ condition: z.string(), onViolation: choice('count', 'quarantine', 'fail').default('count') }),
);

/** A name that starts with a letter keeps its place in a mapping, and fits in a path and in a metric's label. */
function named<Value>(value: z.ZodType<Value>) {
  return z.record(z.string(), value).superRefine((all, context) => {
    const unfit = Object.keys(all).find((name) => !/^[a-z][\w-]{0,99}$/i.test(name) || name in Object.prototype);
    const message = 'a name starts with a letter, and has up to 100 letters, digits, _ and -';
    if (unfit !== undefined) context.addIssue({ code: 'custom', path: [unfit], message });
  });
}

export const stream = section({
  source: source.optional(),
  sources: named(source).optional(),
  options: z.record(z.string(), optionValue).default({}),
  schema: z.string().optional(),
  metadataColumn: z.string().optional(),
  checkpointLocation: z.string().optional(),
  renamedFrom: z.string().optional(),
  allowOverlap: z.string().optional(),
  trigger: trigger.prefault({}),
  expectEvery: lasting.optional(),
  behindAfter: lasting.optional(),
  transform: z.string().optional(),
  lookups: named(lookup).optional(),
  window: section({ length: interval, slide: interval.optional() }).optional(),
  // `none` is taken out first, as a union would hide what is wrong with an expectation.
  expectations: z.preprocess((it) => (it === 'none' ? null : it), named(expectation).nullable().default({})),
  sink: sink.optional(),
  sinks: named(z.preprocess((it) => (it === 'none' ? null : it), sink.nullable())).optional(),
  quarantine: sink.optional(),
  // `drop` is taken out first, as a union would hide what is wrong with a sink.
  rescued: z.preprocess((it) => (it === 'drop' ? null : it), sink.nullish()),
});

export type Stream = z.infer<typeof stream>;
export type SinkValue = z.infer<typeof sinkValue>;
