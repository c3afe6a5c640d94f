import { resolve } from 'node:path';
import { z } from 'zod';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { interval } from '../../option-values.js';

export interface TemporalSpec {
  address: string;
  namespace: string;
  taskQueue: string;
  apiKey?: string;
  /** The certificates and the key are paths. */
  tls?: { ca?: string; cert?: string; key?: string; serverName?: string };
  heartbeatTimeout: number;
}

type Section = <Shape extends z.ZodRawShape>(shape: Shape) => z.ZodObject<Shape, z.core.$strict>;

const text = z.string().min(1).optional();

export const TEMPORAL_TLS = {
  ca: {
    value: text,
    about:
      "Names the file of the authorities that the server's certificate is checked against. It is read at the " +
      'start.',
  },
  cert: {
    value: text,
    about: 'Names the file of a client certificate, which is read at the start. It goes with `key`.',
  },
  key: { value: text, about: "Names the file of the client certificate's key, which is read at the start." },
  serverName: {
    value: text,
    about: "Gives the name that the server's certificate must have, if that is not the host in `address`.",
  },
} satisfies Declarations;

/** The keys of `executor.temporal` in a config file, whose mappings `section` makes. */
export function temporalKeys(section: Section) {
  const tls = section(shapeOf(TEMPORAL_TLS)).refine((it) => !it.cert === !it.key, {
    error: 'cert and key go together',
  });
  return {
    address: {
      value: z.string().regex(/^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i, { error: 'write it as host:port' }),
      about: 'Gives the address of the Temporal server, as `host:port`. It is required.',
    },
    namespace: { value: text.default('default'), about: 'Names the Temporal namespace.' },
    taskQueue: {
      value: z
        .string()
        .regex(/^[\w.-]{1,200}$/, { error: 'use up to 200 letters, digits, _, . and -' })
        .default('longshore'),
      about: 'Names the task queue. Give each config its own.',
    },
    apiKey: {
      value: text,
      about: 'Gives an API key. Take it from an environment variable, such as `TEMPORAL_API_KEY`.',
    },
    tls: {
      value: z.preprocess((it) => (it === 'true' ? {} : it === 'false' ? null : it), tls.nullish()),
      about:
        'Says whether the connection uses TLS. It is `true`, `false`, or a mapping of `ca`, `cert`, `key` and ' +
        '`serverName`.',
      default: 'on if there is an `apiKey`',
    },
    heartbeatTimeout: {
      value: interval
        .refine((ms) => ms >= 2000 && ms <= 600_000, { error: 'must be from 2 seconds to 10 minutes' })
        .prefault('20 seconds'),
      about: 'Sets how long a worker may be silent before its tasks go to another. It is from 2 seconds to 10 minutes.',
      see: 'scaling.md#when-something-fails',
    },
  } satisfies Declarations;
}

export function temporalSection(section: Section) {
  return section(shapeOf(temporalKeys(section))).transform(({ tls, ...rest }): TemporalSpec => {
    // A key is sent in the clear only if that is asked for.
    return { ...rest, tls: tls === undefined && rest.apiKey ? {} : (tls ?? undefined) };
  });
}

export function withPathsFrom(baseDir: string, { tls, ...rest }: TemporalSpec): TemporalSpec {
  const [ca, cert, key] = [tls?.ca, tls?.cert, tls?.key].map((path) => path && resolve(baseDir, path));
  return { ...rest, tls: tls && { ...tls, ca, cert, key } };
}

/** How often a worker gives a sign of life, so that a few can be lost before it counts as gone. */
export function heartbeatInterval({ heartbeatTimeout }: TemporalSpec): number {
  return Math.min(heartbeatTimeout / 4, 5000);
}
