import type { z } from 'zod';
import type * as schemas from '../server/schemas.js';

export type Stream = z.infer<typeof schemas.stream>;
export type Trouble = z.infer<typeof schemas.troubles>[number];
export type Batch = z.infer<typeof schemas.batch>;
export type FileRow = z.infer<typeof schemas.file>;
export type Workers = z.infer<typeof schemas.workers>['workers'];
export type Action = 'pause' | 'resume' | 'trigger' | 'list' | 'retry' | 'replay';
export type Answer = Partial<z.infer<typeof schemas.retried> & z.infer<typeof schemas.replayed>>;

const TOKEN_KEY = 'longshore-token';
/** The daemon gives up on an action sooner, and says why. */
const [READ_TIMEOUT, ACTION_TIMEOUT] = [10_000, 35_000];

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

/** Not a cookie, which a browser would also send on behalf of other sites. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

async function request<T>(path: string, init: RequestInit = { signal: AbortSignal.timeout(READ_TIMEOUT) }): Promise<T> {
  const headers = new Headers(init.headers);
  if (token.get()) headers.set('authorization', `Bearer ${token.get()}`);
  // Relative, so that it works below a proxy's prefix.
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(() => {
    throw new ApiError('Longshore does not answer.');
  });
  const body = await response.json().catch(() => undefined);
  if (response.ok && body) return body;
  throw new ApiError(body?.error ?? `The answer (HTTP ${response.status}) is not from Longshore.`, response.status);
}

export const readStreams = () => request<{ streams: Stream[]; troubles: Trouble[] }>('streams');
export const readStream = (name: string) => request<Stream>(`streams/${encodeURIComponent(name)}`);
export const readWorkers = async () => (await request<{ workers: Workers }>('workers')).workers;

/** Empty parameters are left out. */
export function queryOf(parameters: Record<string, string | number | undefined>): string {
  return String(new URLSearchParams(Object.entries(parameters).flatMap(([key, it]) => (it ? [[key, `${it}`]] : []))));
}

export function read<Part extends 'batches' | 'files' | 'schemas' | 'rescued' | 'warnings'>(
  stream: string,
  part: Part,
  parameters: Parameters<typeof queryOf>[0] = {},
): Promise<z.infer<(typeof schemas)[Part]>> {
  return request(`streams/${stream}/${part}?${queryOf(parameters)}`);
}

export function post(stream: string, action: Action, body = {}): Promise<Answer> {
  const headers = { 'content-type': 'application/json' };
  const signal = AbortSignal.timeout(ACTION_TIMEOUT);
  return request(`streams/${stream}/${action}`, { method: 'POST', headers, signal, body: JSON.stringify(body) });
}
