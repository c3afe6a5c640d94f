import { Bell } from '../../concurrency.js';
import type { Emit } from '../../events.js';
import type { FailoverOptions } from '../../stream/failover-options.js';
import type { StreamHandle } from '../stream-handle.js';
import type { Supervision } from '../supervise.js';
import { Candidate } from './candidate.js';
import { Replica } from './replica.js';

/** The streams of a process that share their work with other replicas. */
export class Failover {
  private readonly replica = new Replica();

  /** As `handle.run`, it never rejects. */
  async run(handle: StreamHandle, options: FailoverOptions, supervision: Supervision): Promise<void> {
    try {
      const checkpoint = await supervision.openStore(handle.spec.checkpoint);
      const candidate = new Candidate(handle, this.replica, options, checkpoint, supervision);
      handle.peers = candidate;
      await candidate.run();
    } catch (error) {
      handle.emit({ type: 'error', error });
      handle.emit({ type: 'stopped' });
    }
  }

  /** Runs `job` whenever this replica leads one of the streams. */
  async whileLeading(
    handles: StreamHandle[],
    signal: AbortSignal,
    job: (signal: AbortSignal) => Promise<void>,
  ): Promise<void> {
    const isWanted = () => !signal.aborted && handles.some(({ status }) => status.role === 'leader');
    const changed = new Bell();
    let turn = new AbortController();
    const check = () => (isWanted() ? changed.ring() : turn.abort());
    const listener: Emit = ({ type }) => type === 'role' && check();
    for (const { listeners } of handles) listeners.add(listener);
    signal.addEventListener('abort', check);
    for (; !signal.aborted; await changed.wait(Infinity, signal)) {
      turn = new AbortController();
      if (isWanted()) await job(turn.signal);
    }
    for (const { listeners } of handles) listeners.delete(listener);
  }
}
