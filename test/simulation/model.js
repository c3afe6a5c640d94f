// What the documentation promises, in code that imports nothing.
//
// A file's state is the `text` that was last loaded and, by a sink's URL, the `rows` that this holds of the file. A row is
// such as `f3r17,mon,c2=450`. It `isReplayed` while a replay is due, and `isStacked` if it has rows of earlier content too.
//
// When a file changes while a process runs, nobody can say which content the process saw. So the model keeps every state
// that the file can be in, and which can lead to which.

/** Undefined if the file is damaged. */
function rowsOf(text) {
  const lines = text.split('\n').filter(Boolean);
  if (text.includes('bad')) return undefined;
  if (text.startsWith('id,')) return lines.slice(1).map((it) => it.replace(/[^,]*$/, `${lines[0].slice(-2)}=$&`));
  if (!lines.every((line) => line.endsWith('}'))) return undefined;
  return lines
    .map((line) => JSON.parse(line))
    .map(({ id, day, ...rest }) => `${id},${day},${Object.entries(rest)[0].join('=')}`);
}

export const covers = ({ sources }, url) => sources.some(({ prefix }) => url.startsWith(prefix));
export const canReplace = ({ sinks }) => sinks.every(({ format }) => format !== 'json');
export const overwritesSome = ({ sinks }) => sinks.some(({ overwrites }) => overwrites);
export const rowsIn = (state, url) => state.rows[url] ?? [];

/** What becomes of a file's state when a stream with this plan looks at the file. */
function afterLooking(state, file, plan) {
  const rows = file.isThere && !file.isLocked && covers(plan, file.url) && rowsOf(file.text);
  if (!rows) return state;
  const load = (added, { isReplacing = false, isStacked = !isReplacing && state.isStacked } = {}) => {
    const held = plan.outputs.map(({ url, takes, overwrites }) => {
      const kept = takes(added).filter((row) => !file.forgotten?.includes(`${url} ${row.split(',')[0]}`));
      const all = [...(isReplacing ? [] : rowsIn(state, url)), ...kept];
      return [url, overwrites && file.isOutdated ? [] : all.sort()];
    });
    return { text: file.text, rows: { ...state.rows, ...Object.fromEntries(held) }, isStacked };
  };
  if (state.text === undefined) return load(rows);
  if (state.isReplayed) return load(rows, { isReplacing: true });
  if (state.text === file.text) return state;
  const hasGrown = file.text.startsWith(state.text);
  if (hasGrown && state.text.endsWith('\n')) return load(rows.slice(rowsOf(state.text).length));
  if (plan.changes === 'replaced' || (hasGrown && canReplace(plan) && !state.isStacked))
    return load(rows, { isReplacing: true });
  return plan.changes === 'added' ? load(rows, { isStacked: true }) : state;
}

const afterReplay = (state) => (state.text === undefined ? state : { ...state, isReplayed: true });

/** The states that one file can be in. */
class Course {
  /** A replay of it was decided, and neither the file nor the plan has changed since. */
  isReplayed = false;

  constructor(file) {
    this.file = file;
    this.restart([{ rows: {} }]);
  }

  get states() {
    return [...this.next.keys()];
  }

  restart(states) {
    this.byKey = new Map();
    this.next = new Map();
    /** By a sink's URL: the states that fit all that it has shown. */
    this.shown = new Map();
    for (const state of states) this.#intern(state);
  }

  /** Notes that `step` can be taken from `state`. */
  allow(state, step) {
    const after = this.#intern(step(state));
    this.next.get(state).add(after);
    return after;
  }

  /** The states that a sink can show from now on. */
  ahead(url) {
    const found = new Set(this.shown.get(url) ?? this.states);
    for (const state of found) for (const after of this.next.get(state)) found.add(after);
    return [...found];
  }

  #intern(state) {
    const key = JSON.stringify([state.text, state.rows, !state.isReplayed, !state.isStacked]);
    if (this.byKey.has(key)) return this.byKey.get(key);
    this.byKey.set(key, state);
    this.next.set(state, new Set());
    return state;
  }
}

export class Model {
  /** By a file's name. */
  courses = new Map();
  /** The plans of the processes that may be at work, or whose requests may still arrive. */
  #active = new Set();
  /** For each replay that may yet be decided, whether it chooses a file. */
  #replays = [];

  of(file) {
    if (!this.courses.has(file.name)) this.courses.set(file.name, new Course(file));
    return this.courses.get(file.name);
  }

  onChange(file) {
    this.of(file).isReplayed = false;
    this.#spread(this.of(file));
  }

  onNewPlan() {
    for (const course of this.courses.values()) course.isReplayed = false;
  }

  onStart(plan) {
    if (this.#active.has(plan)) return;
    if (overwritesSome(plan)) this.#beginRun(plan);
    this.#active.add(plan);
    for (const course of this.courses.values()) this.#spread(course);
  }

  onReplay(isChosen) {
    this.#replays.push(isChosen);
    for (const course of this.courses.values()) this.#spread(course);
  }

  /** No process lives, and every request has arrived. */
  onQuiet() {
    this.#active.clear();
    this.#replays = [];
  }

  /** The states that a file can be in once the stream has caught up. */
  outcomes(course, plan) {
    const { file, isReplayed } = course;
    const outcomeOf = (state) => {
      const due = isReplayed && file.isThere ? course.allow(state, afterReplay) : state;
      return course.allow(
        course.allow(due, (it) => afterLooking(it, file, plan)),
        (it) => emptied(it, file, plan),
      );
    };
    return [...new Set(course.states.map(outcomeOf))];
  }

  #spread(course) {
    const { file, next } = course;
    const mayBeReplayed = this.#replays.some((isChosen) => isChosen(file));
    for (const state of next.keys()) {
      if (mayBeReplayed) course.allow(state, afterReplay);
      for (const plan of this.#active) {
        course.allow(state, (it) => afterLooking(it, file, plan));
        course.allow(state, (it) => emptied(it, file, plan));
      }
    }
  }

  /** Only files that the stream has never seen begin a run, which leaves the earlier files no rows where it overwrites. */
  #beginRun(plan) {
    const files = [...this.courses.values()].map(({ file }) => file);
    const fresh = files.filter(({ url, isOutdated }) => isOutdated === undefined && covers(plan, url));
    if (fresh.length === 0) return;
    for (const file of files) if (file.isOutdated === false) file.isOutdated = true;
    for (const file of fresh) file.isOutdated = false;
  }
}

function emptied(state, { isOutdated }, { sinks }) {
  const empty = sinks.filter(({ overwrites }) => overwrites && isOutdated).map(({ url }) => [url, []]);
  return { ...state, rows: { ...state.rows, ...Object.fromEntries(empty) } };
}
