import { ConfigError } from '../../errors.js';
import { withinBytes } from '../../loading/plan.js';
import type { BatchLimits, Source, SourceContext, Waiting, Work } from '../source.js';
import { UNLIMITED } from '../source.js';
import { cleanSource, keepClean } from './cleaning.js';
import type { FolderContext, FolderServices } from './context.js';
import type { Listing } from './listing/discovery.js';
import type { Folders } from './listing/finder.js';
import { Finder } from './listing/finder.js';
import { Intake } from './notifications/intake.js';
import type { Notice } from './notifications/parse.js';
import type { FolderSpec } from './options.js';
import { Caution } from './reading/caution.js';
import { dueFiles, endRun } from './runs.js';
import { keepRetrying, retrySetAside } from './set-aside.js';
import { FolderWork } from './work.js';

/** All of a stream's folders. */
export class FolderSource implements Source {
  private readonly context: FolderContext;
  private readonly intake: Intake;
  private readonly caution: Caution | undefined;

  constructor(context: SourceContext & FolderServices, folders: Folders) {
    const { journal, emit, onDue } = context;
    const finder = new Finder(
      folders,
      journal.index,
      { ...context, isNew: !journal.head.schema },
      {
        onDue,
        onWarning: (message, path) => emit({ type: 'warning', message, path }),
        onListed({ skipped, unknown, missed, startedAt }) {
          emit({ type: 'spent', phase: 'list', ms: Math.max(0, Date.now() - startedAt) });
          emit({ type: 'listed', skipped, ofUnknownFormat: unknown, missed });
          emit({ type: 'problems', ...journal.index.problems() });
        },
      },
    );
    // Tasks that run in other processes cannot kill this one.
    this.caution = context.executor.workers ? undefined : new Caution(context.executor, journal.index.attempts);
    this.context = {
      ...context,
      executor: this.caution ?? context.executor,
      folders,
      finder,
      spec: folders.all[0].spec,
    };
    this.intake = new Intake(this.context);
  }

  async look(): Promise<void> {
    await this.context.finder.list();
  }

  async start(runsForever: boolean): Promise<void> {
    const { finder, folders } = this.context;
    // With events, files load while the first listing is still going.
    if (runsForever) await finder.list(isListed);
    else {
      checkFormatIsKnown(await finder.list());
      await retrySetAside(this.context);
      if (!folders.all.every(({ spec }) => isListed(spec))) await this.intake.recover();
    }
  }

  async follow(isTimed: boolean): Promise<void> {
    const { context, intake } = this;
    const jobs = [intake.tend(context.signal), keepRetrying(context)];
    for (const [folder, discovery] of context.finder.each) {
      jobs.push(discovery.follow(isTimed));
      if (folder.spec.cleanup.cleanSource !== 'OFF') jobs.push(keepClean(context, folder));
    }
    await Promise.all(jobs.map((job) => job.catch(context.fail)));
    await intake.close();
  }

  async lookAgain(): Promise<void> {
    const { finder, spec, journal } = this.context;
    if (!journal.isPaused && journal.index.backlog().files >= spec.batches.maxFilesPerTrigger) return;
    await Promise.all([...finder.each].map(([folder, discovery]) => isListed(folder.spec) && discovery.poll()));
  }

  waiting(): Waiting {
    const { index } = this.context.journal;
    return { count: index.backlog().files, ...index.readiness() };
  }

  plan(limits: BatchLimits, taken: Work[]): Work | undefined {
    const { context } = this;
    // SQL that gives one result for the run would otherwise be given the earlier batches' files again and again.
    const { maxFilesPerTrigger, maxBytesPerTrigger } = context.needsWholeRun ? UNLIMITED : limits;
    const due = dueFiles(
      context,
      context.takesSnapshots ? 1 : maxFilesPerTrigger,
      taken.flatMap(({ files }) => files),
    );
    return due.length > 0 ? new FolderWork(context, withinBytes(due, maxBytesPerTrigger)) : undefined;
  }

  accept(notices: Notice[]): Promise<void> {
    return this.intake.accept(notices);
  }

  settle(): void {
    this.caution?.relax();
    this.intake.nudge();
  }

  async finish(): Promise<void> {
    const { context } = this;
    await endRun(context);
    await this.intake.sweep();
    for (const folder of context.folders.all) await cleanSource(context, folder);
  }
}

const isListed = ({ notifications }: FolderSpec) => !notifications.useNotifications;

function checkFormatIsKnown({ wanted, ofUnknownFormat }: Listing): void {
  if (wanted > 0 || ofUnknownFormat === undefined) return;
  throw new ConfigError(
    `format: the name of ${ofUnknownFormat} does not tell its format, and no other file's does. Set the format option, or a preset if "longshore preview" suggests one.`,
  );
}
