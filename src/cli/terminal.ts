import type { StreamStatus } from '../daemon/status.js';
import type { StreamEvent } from '../events.js';
import { count } from '../words.js';
import { describeEvent, type Reporter } from './reporter.js';
import { megabytes, printable } from './text.js';

const BAR_WIDTH = 24;
const PREFIXES = { info: '', warn: 'warning: ', error: 'error: ' };

/** Plain lines, with a progress bar for all streams below them. */
export class TerminalReporter implements Reporter {
  /** Bytes read in each stream's running batch. */
  private readonly read = new Map<StreamStatus, number>();
  /** Where the bar began, since it was last empty. */
  private start: { time: number; bytes: number } | undefined;

  constructor(private readonly current: () => StreamStatus[]) {}

  private get streams(): StreamStatus[] {
    return this.current();
  }

  warn(message: string): void {
    this.info(PREFIXES.warn + message);
  }

  info(message: string): void {
    this.draw(`${printable(message)}\n`);
  }

  event(stream: StreamStatus, event: StreamEvent): void {
    if (event.type === 'progress') this.read.set(stream, event.bytes);
    else if (event.type === 'backlog' || event.type === 'batch') this.read.delete(stream);
    const line = describeEvent(stream, event);
    if (line) this.info(`${PREFIXES[line.level]}${this.streams.length > 1 ? `[${stream.name}] ` : ''}${line.text}`);
    else this.draw('');
  }

  close(): void {
    process.stderr.write('\r\x1b[K');
  }

  private draw(above: string): void {
    process.stderr.write(`\r\x1b[K${above}${this.bar().slice(0, (process.stderr.columns || 80) - 1)}`);
  }

  private bar(): string {
    const total = (of: (stream: StreamStatus) => number) => this.streams.reduce((sum, stream) => sum + of(stream), 0);
    const waiting = total((it) => (it.state === 'loading' ? it.numBytesOutstanding : 0));
    const loaded = total((it) => it.bytes);
    if (waiting === 0) {
      this.start = undefined;
      return this.streams.some(({ state }) => state === 'idle') ? 'Waiting for files' : '';
    }
    this.start ??= { time: performance.now(), bytes: loaded };
    const done =
      loaded -
      this.start.bytes +
      Math.min(
        waiting,
        total((it) => this.read.get(it) ?? 0),
      );
    const share = done / (loaded - this.start.bytes + waiting);
    const speed = megabytes((1000 * done) / Math.max(100, performance.now() - this.start.time));
    const bar = '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    return `${bar} ${Math.floor(100 * share)}%  ${speed} MB/s  ${count(
      total((it) => it.numFilesOutstanding),
      'file',
    )} pending`;
  }
}
