import { isDeepStrictEqual } from 'node:util';
import { Bell, sleepUntil } from '../concurrency.js';
import type { Backlog } from '../events.js';
import type { StreamContext } from './context.js';
import type { Ledger } from './ledger.js';
import { Rejections } from './rejections.js';
import { canReject } from './spec.js';
import type { Triggers } from './triggers.js';

const FOLLOW_INTERVAL = 2000;
/** Where requests cost money. */
export const BILLED_FOLLOW_INTERVAL = 5000;
/** How many streams of a template ask in one round, where requests are free. */
const UNBILLED_AT_ONCE = 50;

/** Lets an operator steer a running stream, from this process or through a receipt that another wrote. */
export class Steering {
  private readonly listingWanted = new Bell();
  /** Since its last turn. */
  private rounds = 0;
  private announced: { batchId: number; backlog: Backlog };

  constructor(
    private readonly context: StreamContext,
    private readonly triggers: Pick<Triggers, 'fire'>,
    /** Wakes the triggers. */
    private readonly bell: Bell,
  ) {
    const { head, index } = context.ledger;
    this.announced = { batchId: head.batchId, backlog: index.backlog() };
  }

  get ledger(): Ledger {
    return this.context.ledger;
  }

  async act<T>(action: (ledger: Ledger) => Promise<T>): Promise<T> {
    const { ledger, emit } = this.context;
    const result = await action(ledger);
    if (canReject(this.context.spec)) emit({ type: 'rejected', rows: new Rejections(ledger).totals.rejectedRows });
    this.announce();
    return result;
  }

  list(): void {
    this.listingWanted.ring();
  }

  /** Resolves once a listing that began after the call has ended. */
  async listNow(): Promise<void> {
    await Promise.all(this.context.sources.map((it) => it.look()));
    this.announce();
  }

  /** A stream with no interval loads whatever it knows of, so there is only more to look for. */
  trigger(): void {
    if (this.context.spec.trigger.kind === 'processingTime') this.triggers.fire();
    else this.list();
  }

  /**
   * Takes in the receipts of other processes. While there are none, a round costs two requests. So the streams of a
   * template take turns, unless they wait for an operator. A batch meets such a receipt at once, whoever's turn it is.
   */
  async follow(siblings: () => number): Promise<void> {
    const { ledger, signal } = this.context;
    const isBilled = ledger.receipts.store.traits.billsRequests;
    for (;;) {
      await sleepUntil(Date.now() + (isBilled ? BILLED_FOLLOW_INTERVAL : FOLLOW_INTERVAL), signal);
      if (signal.aborted) return;
      const turns = siblings() / (isBilled ? 1 : UNBILLED_AT_ONCE);
      if (turns > 1 && ++this.rounds < turns && !this.waitsForOperator) continue;
      this.rounds = 0;
      if (await ledger.isBehind(signal)) await ledger.exclusively(() => ledger.sync());
      this.announce();
    }
  }

  async listOnDemand(): Promise<void> {
    const { signal } = this.context;
    while ((await this.listingWanted.waitUntil(Infinity, signal)) && !signal.aborted) await this.listNow();
  }

  /** The next start shares the index, so actions that are under way have to end first. */
  close(): Promise<void> {
    return this.context.ledger.exclusively(async () => {});
  }

  private get waitsForOperator(): boolean {
    const { isPaused, index } = this.context.ledger;
    return isPaused || Object.values(index.problems()).some(Boolean);
  }

  private announce(): void {
    const { ledger, emit, signal } = this.context;
    if (signal.aborted) return;
    const now = { batchId: ledger.head.batchId, backlog: ledger.index.backlog() };
    if (now.batchId !== this.announced.batchId) {
      emit({ type: 'paused', paused: ledger.isPaused });
      emit({ type: 'problems', ...ledger.index.problems() });
      this.bell.ring();
    }
    if (!isDeepStrictEqual(now, this.announced)) emit({ type: 'backlog', ...now.backlog });
    this.announced = now;
  }
}
