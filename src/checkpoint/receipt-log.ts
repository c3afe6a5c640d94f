import { randomUUID } from 'node:crypto';
import { Refusal } from '../errors.js';
import { createOnce } from '../storage/create-once.js';
import { entryKey, readEntries } from '../storage/sequence.js';
import { type ObjectStore, readAll } from '../storage/store.js';
import { type FileRecord, FORMAT_VERSION, type Receipt } from './receipt.js';

const FOLDER = 'receipts';

/** The checkpoint: receipts numbered from 0, each created only if absent. */
export class ReceiptLog {
  constructor(readonly store: ObjectStore) {}

  async read(number: number): Promise<Receipt | undefined> {
    const body = await readAll(this.store, entryKey(FOLDER, number));
    return body && this.parse(number, body);
  }

  async has(number: number, signal?: AbortSignal): Promise<boolean> {
    return (await this.store.stat(entryKey(FOLDER, number), { signal })) !== undefined;
  }

  /** Found by doubling and halving, as the numbers have no gaps. */
  async last(): Promise<Receipt | undefined> {
    let step = 1;
    while (await this.has(step)) step *= 2;
    let last = 0;
    for (step >>= 1; step > 0; step >>= 1) if (await this.has(last + step)) last += step;
    return this.read(last);
  }

  /** The receipts that follow `head`. */
  async *after(head: Receipt): AsyncIterable<Receipt> {
    let previous = head;
    for await (const [number, body] of readEntries(this.store, FOLDER, head.batchId + 1)) {
      const receipt = this.parse(number, body);
      if (receipt.previousNonce !== previous.nonce)
        throw this.damaged(entryKey(FOLDER, number), 'does not follow the one before it');
      yield receipt;
      previous = receipt;
    }
  }

  /** This write is the decision. False if another process made it first. */
  async decide(receipt: Receipt): Promise<boolean> {
    const body = Buffer.from(JSON.stringify(receipt));
    return (await createOnce(this.store, entryKey(FOLDER, receipt.batchId), body)) === 'ours';
  }

  /** Stores files for a receipt to name, where they could be too many for the receipt itself. */
  async writeFileList(files: FileRecord[]): Promise<string> {
    const key = `lists/${randomUUID()}.json`;
    await this.store.write(key, Buffer.from(JSON.stringify(files)));
    return key;
  }

  async readFileList(key: string): Promise<FileRecord[]> {
    const body = await readAll(this.store, key);
    if (!body) throw this.damaged(key, 'is missing');
    return this.json(key, body);
  }

  private parse(number: number, body: Buffer): Receipt {
    const key = entryKey(FOLDER, number);
    const receipt = this.json<Receipt | null>(key, body);
    if (receipt && receipt.formatVersion > FORMAT_VERSION) {
      throw new Refusal(
        `${this.store.url}${key} has format ${receipt.formatVersion}, which is newer than this Longshore reads. Upgrade Longshore.`,
      );
    }
    if (receipt?.batchId !== number) throw this.damaged(key, 'is not the receipt that its name says');
    return receipt;
  }

  private json<T>(key: string, body: Buffer): T {
    try {
      return JSON.parse(body.toString());
    } catch {
      throw this.damaged(key, 'is not valid JSON');
    }
  }

  private damaged(key: string, fault: string): Refusal {
    return new Refusal(
      `The checkpoint is damaged: ${this.store.url}${key} ${fault}. Restore the checkpoint from a backup.`,
    );
  }
}
