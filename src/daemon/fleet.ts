import { isDeepStrictEqual } from 'node:util';
import type { Plan } from '../config/template.js';
import { specsOf } from '../config/template.js';
import type { StreamEvent } from '../events.js';
import type { StreamSpec } from '../stream/spec.js';
import { Family, type Home } from './family.js';
import type { Trouble } from './health.js';
import { troubleOf } from './health.js';
import { Runner } from './run-streams.js';
import type { StreamStatus } from './status.js';
import { StreamHandle } from './stream-handle.js';
import type { Supervision } from './supervise.js';

/** The names of the streams and templates that a new plan has touched. */
export type Changes = Record<'added' | 'changed' | 'removed', string[]>;

export interface FleetListener {
  event(status: StreamStatus, event: StreamEvent): void;
  warn(message: string): void;
}

/** All the streams of a process, which change with its config and with its templates' folders. */
export class Fleet {
  /** It is changed in place, so whoever holds it sees today's streams. */
  readonly handles: StreamHandle[] = [];
  readonly onAdded = new Set<(handle: StreamHandle) => void>();
  /** Set while the config is one that cannot be run. */
  isConfigRefused = false;
  private readonly units = new Map<string, { spec: StreamSpec; unit: StreamHandle | Family }>();
  private readonly home: Home;
  private starting: Promise<void> | undefined;

  constructor(
    plan: Plan,
    private readonly supervision: Supervision,
    listener: FleetListener,
  ) {
    const { handles } = this;
    this.home = {
      runner: new Runner(supervision),
      warn: (message) => listener.warn(message),
      adopt: (spec) => {
        const handle = new StreamHandle(spec, supervision.openStore, (...news) => listener.event(...news));
        handles.push(handle);
        for (const tell of this.onAdded) tell(handle);
        return handle;
      },
      dismiss(handle) {
        handles.splice(handles.indexOf(handle), 1);
        handle.close();
      },
    };
    this.addNew(plan);
  }

  get families(): Family[] {
    return [...this.units.values()].flatMap(({ unit }) => (unit instanceof Family ? unit : []));
  }

  get troubles(): Trouble[] {
    const refusal = troubleOf(
      'The config',
      'refusedConfig',
      'Its last change was not taken, and the earlier one goes on.',
      'Mend what the log names.',
    );
    return [...(this.isConfigRefused ? [refusal] : []), ...this.families.flatMap((it) => it.troubles)];
  }

  /** Until all streams have ended. */
  async run(): Promise<void> {
    const { runner } = this.home;
    this.starting = runner.start([...this.units.values()].map(({ unit }) => unit));
    await this.starting;
    await runner.ended();
  }

  /** One call at a time. Streams that are the same in the plan are not disturbed. */
  change(plan: Plan): Promise<Changes> {
    const changing = this.apply(plan);
    this.home.runner.hold(changing.catch(() => {}));
    return changing;
  }

  private async apply(plan: Plan): Promise<Changes> {
    await this.starting;
    const { units, home } = this;
    const wanted = new Map(specsOf(plan).map((it) => [it.name, it]));
    const sortingOf = (name: string) => plan.templates.find((it) => it.name === name)?.sorting;
    const outdated = [...units].filter(([name, { spec, unit }]) => {
      const [next, sorting] = [wanted.get(name), unit instanceof Family ? unit.template.sorting : undefined];
      return !next || !isDeepStrictEqual(spec, next) || !isDeepStrictEqual(sorting, sortingOf(name));
    });
    // All of them first, as a stream that starts may carry on one that stops.
    await home.runner.stop(outdated.map(([, { unit }]) => unit));
    for (const [name, { unit }] of outdated) {
      units.delete(name);
      for (const handle of unit.members) home.dismiss(handle);
    }
    const before = new Set(this.handles);
    for (const template of plan.templates) {
      const unit = units.get(template.name)?.unit;
      if (unit instanceof Family) await unit.update(template);
    }
    const stopped = [
      ...outdated.map(([name]) => name),
      ...[...before].filter((it) => !this.handles.includes(it)).map(({ spec }) => spec.name),
    ];
    const tables = this.handles.filter((it) => !before.has(it));
    const fresh = this.addNew(plan);
    await home.runner.start(fresh, {});
    const started = [...tables, ...fresh].map(({ spec }) => spec.name);
    return {
      added: started.filter((it) => !stopped.includes(it)),
      changed: started.filter((it) => stopped.includes(it)),
      removed: stopped.filter((it) => !started.includes(it)),
    };
  }

  private addNew({ streams, templates }: Plan): (StreamHandle | Family)[] {
    const { units, home, supervision } = this;
    const isNew = ({ name }: { name: string }) => !units.has(name);
    const fresh = [
      ...streams.filter(isNew).map(home.adopt),
      ...templates.filter(isNew).map((it) => new Family(it, home, supervision.openStore)),
    ];
    for (const unit of fresh) units.set(unit.spec.name, { spec: unit.spec, unit });
    return fresh;
  }
}
