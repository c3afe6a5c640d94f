import { isDeepStrictEqual } from 'node:util';
import { Bell } from '../concurrency.js';
import { type Config, readConfig } from '../config/file.js';
import { configTexts } from '../config/yaml.js';
import { messageOf } from '../errors.js';

/** The files are read, not watched, as a ConfigMap is swapped through links that a watch does not follow. */
const LOOK_INTERVAL = 1000;

/** Undefined while it cannot be read. */
function textsAt(path: string) {
  try {
    return configTexts(path);
  } catch {
    return undefined;
  }
}

/** A config that is read again on SIGHUP, and when its files change. */
export class LiveConfig {
  readonly first: Config;
  private texts: ReturnType<typeof textsAt>;
  private readonly hangUp = new Bell();
  private readonly onHangUp = () => this.hangUp.ring();

  constructor(
    private readonly path: string,
    isOnce = false,
  ) {
    this.texts = configTexts(path);
    this.first = readConfig(path, { texts: this.texts, isOnce });
  }

  /** Gives each new config to `take`, and each mistake to `refuse`, until `signal` aborts. */
  async follow(
    signal: AbortSignal,
    take: (config: Config) => Promise<void>,
    refuse: (message: string) => void,
  ): Promise<void> {
    process.on('SIGHUP', this.onHangUp);
    for (let last = this.texts; ; ) {
      const isAsked = await this.hangUp.waitUntil(Date.now() + LOOK_INTERVAL, signal);
      if (signal.aborted) break;
      const texts = textsAt(this.path);
      // A file that is half written may be a valid config without its last lines, so it has to stay the same for a look.
      const isSettled = isDeepStrictEqual(texts, last);
      last = texts;
      if (!isAsked && (!isSettled || isDeepStrictEqual(texts, this.texts))) continue;
      this.texts = texts;
      try {
        await take(readConfig(this.path, { texts }));
      } catch (error) {
        refuse(`The config is not taken, and the earlier one goes on. ${messageOf(error)}`);
      }
    }
    process.off('SIGHUP', this.onHangUp);
  }

  /** The keys that hold for the life of the process, and that `config` has otherwise. */
  fixedChanges(config: Config): string[] {
    const keys = ['http', 'alerts', 'workers', 'temporal'] as const;
    const changed = keys.filter((key) => !isDeepStrictEqual(config[key], this.first[key]));
    return changed.map((key) => (key === 'temporal' ? 'executor' : key));
  }
}
