/**
 * Maps `items` with at most `limit` calls in flight. After a failure it starts no more, and waits for the rest. A limit that
 * is a function is asked again whenever a call ends.
 */
export async function mapConcurrently<T, R>(
  items: readonly T[],
  limit: number | (() => number),
  call: (item: T, index: number) => Promise<R>,
): Promise<R[]> {
  const results: R[] = new Array(items.length);
  const failures: unknown[] = [];
  const limitNow = typeof limit === 'number' ? () => limit : limit;
  const lanes: Promise<void>[] = [];
  let [next, open] = [0, 0];
  const hasMore = () => next < items.length && failures.length === 0;
  const widen = () => {
    while (hasMore() && open < limitNow()) lanes.push(lane());
  };
  const lane = async () => {
    open++;
    while (hasMore() && open <= limitNow()) {
      const index = next++;
      try {
        results[index] = await call(items[index], index);
      } catch (error) {
        failures.push(error);
      }
      widen();
    }
    open--;
  };
  widen();
  for (const it of lanes) await it;
  if (failures.length > 0) throw failures[0];
  return results;
}

/** A wake-up call that is not lost if nobody is waiting yet. For one waiter. */
export class Bell {
  private rung = false;
  private wake: (() => void) | undefined;

  ring(): void {
    this.rung = true;
    this.wake?.();
  }

  /** Returns when rung, after `timeout` milliseconds, or on abort. */
  async wait(timeout: number, signal: AbortSignal): Promise<void> {
    if (!this.rung && !signal.aborted) await this.doze(timeout, signal);
    this.rung = false;
  }

  /** As `wait`, until `deadline` in milliseconds since 1970. True if it was rung. */
  async waitUntil(deadline: number, signal: AbortSignal): Promise<boolean> {
    while (!this.rung && Date.now() < deadline && !signal.aborted) await this.doze(deadline - Date.now(), signal);
    const wasRung = this.rung;
    this.rung = false;
    return wasRung;
  }

  private doze(timeout: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(Math.max(timeout, 0), 2 ** 31 - 1));
      signal.addEventListener('abort', wake);
      this.wake = wake;
    });
  }
}

/** Sleeps until `deadline`, in milliseconds since 1970, or returns early on abort. */
export async function sleepUntil(deadline: number, signal: AbortSignal): Promise<void> {
  await new Bell().waitUntil(deadline, signal);
}

/** What `job` gives or, once `timeout` milliseconds have passed, what `otherwise` does. The job goes on. */
export async function within<T, R>(timeout: number, job: Promise<T>, otherwise: () => R): Promise<T | R> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, timeout);
  });
  return Promise.race([job, late.then(otherwise)]).finally(() => clearTimeout(timer));
}

let lastTurn: Promise<void> = Promise.resolve();

/** Resolves in a turn of the event loop that no other caller has, so that many who wake together do not hold up the process. */
export function ownTurn(): Promise<void> {
  lastTurn = lastTurn.then(() => new Promise((resolve) => setImmediate(resolve)));
  return lastTurn;
}
