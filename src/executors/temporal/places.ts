import { isDeepStrictEqual } from 'node:util';
import type { Address } from '../../databases/address.js';
import type { Task } from '../../loading/task.js';
import type { Allotment } from '../../sources/files/listing/allotment.js';
import type { Location } from '../../storage/location.js';
import type { Ticket } from './staging.js';

// A task leaves this process with a reference in place of everything that can hold a credential. They are found by their
// shape, wherever they are in the task, so that a new kind of task cannot forget one.

type Place = Location | Address;

/** `placeAt` is where the stream's spec has the place, or a folder that holds it. */
interface Reference {
  placeAt: string;
  url: string;
}

export interface Redacted {
  task: unknown;
  /** Those that it names. */
  urls: string[];
}

const isPlace = (it: object): it is Place =>
  'url' in it && (('settings' in it && typeof it.settings === 'object') || ('tls' in it && typeof it.tls === 'object'));
const isReference = (it: object): it is Reference => 'placeAt' in it && 'url' in it;

/** A copy of the arrays and plain objects in `value`, with what `replace` gives in place of those that it knows. */
function replaced(value: unknown, replace: (it: object, path: string) => object | undefined, path = ''): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((it, index) => replaced(it, replace, `${path}/${index}`));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return (
    replace(value, path) ??
    Object.fromEntries(Object.entries(value).map(([key, it]) => [key, replaced(it, replace, `${path}/${key}`)]))
  );
}

function holds(outer: Place, url: string): boolean {
  return url === outer.url || ('settings' in outer && outer.url.endsWith('/') && url.startsWith(outer.url));
}

/** A stream's spec, of which only its places matter here. */
export interface PlacedStream {
  name: string;
  checkpoint: Location;
  sources: { kind: string; allotment?: Allotment }[];
}

export function tableOf({ sources: [{ allotment }] }: PlacedStream): Ticket['table'] {
  return allotment && { template: allotment.template, values: allotment.values };
}

/** The folders and databases of one stream. */
export class StreamPlaces {
  private readonly places = new Map<string, Place>();

  constructor(readonly spec: PlacedStream) {
    replaced(spec, (it, path) => (isPlace(it) ? this.places.set(path, it) : undefined));
  }

  /** Whether the task holds one of this spec's very objects. Two streams can have places that are equal. */
  isOriginOf(task: Task): boolean {
    const own = new Set<unknown>(this.places.values());
    return Object.values(task).some((it) => own.has(it));
  }

  /** Undefined if the task names a place that is not this stream's. */
  redact(task: Task): Redacted | undefined {
    const urls: string[] = [];
    let isOurs = true;
    const redacted = replaced(task, (it): Reference | undefined => {
      if (!isPlace(it)) return undefined;
      const { url } = it;
      const [placeAt = ''] =
        [...this.places].find(([, own]) => holds(own, url) && isDeepStrictEqual({ ...own, url }, it)) ?? [];
      isOurs &&= placeAt !== '';
      urls.push(url);
      return { placeAt, url };
    });
    return isOurs ? { task: redacted, urls } : undefined;
  }

  /** With this process's own credentials. So a worker touches no place that its config does not name. */
  restore({ task }: Redacted): Task {
    return replaced(task, (it) => {
      if (!isReference(it)) return undefined;
      const own = this.places.get(it.placeAt);
      if (own && holds(own, it.url)) return { ...own, url: it.url };
      throw new Error(
        `its config has ${own?.url ?? 'nothing'} where the stream "${this.spec.name}" has ${it.url}. Give it the same config, and the same mounts`,
      );
    }) as Task;
  }
}
