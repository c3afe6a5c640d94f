import { hostname } from 'node:os';
import { z } from 'zod';
import { type Declarations, shapeOf } from '../declared-options.js';
import { interval } from '../option-values.js';

export const FAILOVER = {
  replica: {
    value: z.string().min(1).max(253).default(hostname),
    about: 'Sets what the API and the dashboard call this replica.',
    default: "the host's name",
  },
  timeout: {
    value: interval.refine((it) => it >= 1000, { error: 'must be at least 1 second' }).prefault('10 seconds'),
    about: 'Sets how long a leader may be silent before a follower takes over. It is at least 1 second.',
    see: 'failover.md#who-leads',
  },
} satisfies Declarations;

export const failoverOptions = shapeOf(FAILOVER);

export interface FailoverOptions {
  /** What others call this process. It need not be unique. */
  replica: string;
  /** Milliseconds of silence after which a leader is replaced. */
  timeout: number;
}
