import { byQueue, collect, feed, type Subscriber } from '../sources/files/notifications/hub.js';
import { foldersOf, runsForever } from '../stream/spec.js';
import type { Failover } from './failover/failover.js';
import type { Unit } from './run-streams.js';
import { StreamHandle } from './stream-handle.js';

type Listener = Pick<Subscriber, 'queue' | 'fetchParallelism'> & { unit: Unit };

/** Those of each queue. A stream hears each message once, however many of its sources name the queue. */
function groupsOf(units: Unit[]): Listener[][] {
  const listeners = units.flatMap((unit) =>
    foldersOf(unit.spec).flatMap(({ queue, notifications }) => (queue ? { ...notifications, unit, queue } : [])),
  );
  return byQueue(listeners).map((group) => [...new Map(group.map((it) => [it.unit, it])).values()]);
}

const telling = (group: Listener[]) => (error: unknown) => {
  for (const { unit } of group) unit.emit({ type: 'queue', error });
};

/**
 * Takes what waits in the queues that only runs with an end read, before those start. Each `release` is for when its
 * units have ended.
 */
export function collectFor(units: Unit[], running: Unit[], signal: AbortSignal) {
  const groups = groupsOf([...units, ...running]).filter(
    (group) => units.includes(group[0].unit) && !group.some(({ unit }) => runsForever(unit.spec)),
  );
  return Promise.all(
    groups.map(async (group) => {
      const own = group.map(({ unit }) => unit);
      const release = await collect(group[0].queue, signal).catch(telling(group));
      return {
        units: own,
        release: () => release?.(!signal.aborted && own.every((it) => it.isCaughtUp)).catch(telling(group)),
      };
    }),
  );
}

interface Reader {
  units: Unit[];
  stop: AbortController;
  ended: Promise<void>;
}

/** One reader for each queue of the streams that run for ever. */
export class QueueReaders {
  private readers: Reader[] = [];

  /** A queue whose streams have changed gets a new reader. A message that the old one left comes again. */
  async follow(units: Unit[], failover: Failover | undefined): Promise<void> {
    const groups = groupsOf(units.filter(({ spec }) => runsForever(spec)));
    const serves = ({ units }: Reader, group: Listener[]) =>
      units.length === group.length && group.every(({ unit }, at) => unit === units[at]);
    const outdated = this.readers.filter((reader) => !groups.some((group) => serves(reader, group)));
    const fresh = groups.filter((group) => !this.readers.some((reader) => serves(reader, group)));
    this.readers = [...this.readers.filter((it) => !outdated.includes(it)), ...fresh.map((it) => read(it, failover))];
    for (const { stop } of outdated) stop.abort();
    await Promise.all(outdated.map(({ ended }) => ended));
  }
}

function read(group: Listener[], failover: Failover | undefined): Reader {
  const subscribers = group.map(({ unit, ...own }): Subscriber => {
    let isFailing = unit.members.some(({ status }) => status.queueError);
    return {
      ...own,
      started: unit.started,
      accept: (it) => unit.accept(it),
      onQueueError(error) {
        if (error !== undefined || isFailing) unit.emit({ type: 'queue', error });
        isFailing = error !== undefined;
      },
      onQueueSize: (size) => unit.emit({ type: 'queueSize', size: size ?? null }),
    };
  });
  const [units, stop] = [group.map(({ unit }) => unit), new AbortController()];
  const job = (until: AbortSignal) => feed(subscribers, until).catch(telling(group));
  // Any replica may hear of a template's next table.
  const isLed = failover && units.every((it) => it instanceof StreamHandle);
  return { units, stop, ended: isLed ? failover.whileLeading(units, stop.signal, job) : job(stop.signal) };
}
