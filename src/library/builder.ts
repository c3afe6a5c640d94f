import { ConfigError } from '../errors.js';
import type { ForeachBatch, Row } from '../sinks/callback/batch.js';
import { handlerOf } from '../sinks/callback/module.js';
import { DStream } from './dstream/dstream.js';
import { Graph, type Node } from './dstream/graph.js';
import { type Duration, durationText } from './duration.js';
import { type Plan, startPlan } from './start.js';
import type { StreamingQuery } from './streaming-query.js';

/** As in a config file. An option that is undefined is left out. */
export type Options = Record<string, string | number | boolean | readonly string[] | undefined>;

/** A sink as in a config file: `path`, `url` or `module`, with its format and options. A string is a Delta table's path. */
export type SinkOptions = string | Options;

export type Trigger = { processingTime: Duration } | { availableNow: true } | { once: true };

const sinkOf = (sink: SinkOptions) => (typeof sink === 'string' ? { path: sink } : sink);

/** `source` is a folder, a bucket or a database's URL, or several by name. `T` is the type of a row, and is not checked. */
export function readStream<T = Row>(
  source: string | Record<string, string | (Options & { url: string })>,
  options: Options = {},
): Stream<T> {
  return Stream.of<T>(typeof source === 'string' ? { source } : { sources: source }).options(options);
}

/** What to read, and how to shape it. Each method returns a new stream, and nothing runs before `start`. */
export class Stream<T = Row> {
  private constructor(private readonly keys: Plan['keys']) {}

  /** @internal */
  static of<T>(keys: Plan['keys']): Stream<T> {
    return new Stream(keys);
  }

  option(key: string, value: Options[string]): Stream<T> {
    return this.options({ [key]: value });
  }

  options(options: Options): Stream<T> {
    return this.with({ options: { ...this.keys.options, ...options } });
  }

  /** Such as `id BIGINT, total DECIMAL(12,2)`. */
  schema(columns: string): Stream<T> {
    return this.option('schema', columns);
  }

  /** SQL over the table `batch`, or `none` to drop the transform that the stream has had. */
  transform<U = Row>(sql: string): Stream<U> {
    return this.once('transform', sql);
  }

  /** Has `transform` see the batches of the last `length`, every `slide`. */
  window(length: Duration, slide?: Duration): Stream<T> {
    return this.once('window', {
      length: durationText(length),
      slide: slide === undefined ? slide : durationText(slide),
    });
  }

  /** The condition `none` drops an expectation that the stream has had. */
  expect(name: string, condition: string, onViolation: 'count' | 'quarantine' | 'fail' = 'count'): Stream<T> {
    return this.with({ expectations: { ...this.keys.expectations, [name]: { condition, onViolation } } });
  }

  /** Where the rows go that violate an expectation with `quarantine`. */
  quarantine(sink: SinkOptions): Stream<T> {
    return this.once('quarantine', sinkOf(sink));
  }

  /** Where rows go, as they were loaded, if a transform leaves out their rescued values; or `drop`. */
  rescued(sink: SinkOptions): Stream<T> {
    return this.once('rescued', sink === 'drop' ? sink : sinkOf(sink));
  }

  writeStream(options: Options = {}): StreamWriter<T> {
    return StreamWriter.of<T>({ name: 'default', keys: this.keys, sink: options });
  }

  private with<U>(keys: Plan['keys']): Stream<U> {
    return new Stream({ ...this.keys, ...keys });
  }

  /** In Spark a second call would build on the first, so it must not replace it in silence. */
  private once<U>(key: string, value: unknown): Stream<U> {
    if (key in this.keys) throw new ConfigError(`${key}: a stream has only one.`);
    return this.with({ [key]: value });
  }
}

/** Where a stream goes, and when. */
export class StreamWriter<T = Row> {
  private constructor(private readonly plan: Plan) {}

  /** @internal */
  static of<T>(plan: Plan): StreamWriter<T> {
    return new StreamWriter(plan);
  }

  format(format: 'delta' | 'iceberg' | 'parquet' | 'json' | 'csv' | 'text' | 'jdbc'): this {
    return this.options({ format });
  }

  option(key: string, value: Options[string]): this {
    return this.options({ [key]: value });
  }

  /** The sink's, and `checkpointLocation`. */
  options(options: Options): this {
    this.plan.sink = { ...this.plan.sink, ...options };
    return this;
  }

  partitionBy(...columns: string[]): this {
    return this.options({ partitionBy: columns });
  }

  clusterBy(...columns: string[]): this {
    return this.options({ clusterBy: columns });
  }

  /** Rows are appended anyway, unless the option `mode` says otherwise. */
  outputMode(outputMode: 'append'): this {
    return this.options({ outputMode });
  }

  /** Without one, a batch runs as soon as files arrive. */
  trigger(trigger: Trigger): this {
    const given =
      'processingTime' in trigger ? { ...trigger, processingTime: durationText(trigger.processingTime) } : trigger;
    this.plan.keys = { ...this.plan.keys, trigger: given };
    return this;
  }

  queryName(name: string): this {
    this.plan.name = name;
    return this;
  }

  /** At least once for each batch: after a failure it comes again with the same id, time and rows. */
  foreachBatch(callback: ForeachBatch<T>): this {
    return this.handledBy(() => handlerOf(callback as ForeachBatch));
  }

  /** `define` is called at `start`, and sets up the operations to run at each `processingTime` trigger. */
  dstream(define: (rows: DStream<T>) => void): this {
    return this.handledBy((interval) => {
      if (!interval) throw new ConfigError('dstream: it needs a trigger with processingTime.');
      const graph = new Graph(interval);
      define(DStream.of(graph.input as Node<T>));
      return graph.seal();
    });
  }

  /** `target` is the sink's path or URL, or several sinks by name. Throws at once if an option is wrong. */
  start(target?: string | Record<string, SinkOptions>): StreamingQuery {
    if (typeof target !== 'object') return startPlan(this.plan, target);
    return startPlan(this.plan, Object.fromEntries(Object.entries(target).map(([name, it]) => [name, sinkOf(it)])));
  }

  private handledBy(handlerFor: Plan['handlerFor']): this {
    if (this.plan.handlerFor) throw new ConfigError('A query has only one foreachBatch or dstream.');
    this.plan.handlerFor = handlerFor;
    return this;
  }
}
