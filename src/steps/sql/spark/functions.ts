// Spark's functions in DuckDB's SQL. Each was compared with Spark 4.1, in a session in UTC with its default ANSI mode.

/** A macro's body over its arguments. Undefined if there is no twin for as many. */
export type Twin = (...args: string[]) => string | undefined;

const instant = (it: string) => `${it}::timestamptz`;
/** `%z` does not take a Z. */
const zoned = (text: string, pattern: string) =>
  `if(contains(${pattern}, '%z'), regexp_replace(${text}::varchar, 'Z$', '+00'), ${text}::varchar), ${pattern}`;
const parsed = (text: string, pattern: string) => instant(`strptime(${zoned(text, pattern)})`);
const ofSeconds = (it: string) => `to_timestamp(${it}::bigint)`;

/** The count of a twin's arguments is that of its parameters. */
function of(...bodies: ((...args: string[]) => string)[]): Twin {
  return (...args) => bodies.find(({ length }) => length === args.length)?.(...args);
}

/** Since 1970. Some of Spark's functions round an earlier time toward that, and others down. */
const secondsOf = (it: string) => `epoch_us(${it}) // 1000000`;
const floored = (it: string, micros: number) =>
  `(epoch_us(${it}) - if(epoch_us(${it}) < 0, ${micros - 1}, 0)) // ${micros}`;
const isTimeText = (it: string) => `(typeof(${it}) in ('VARCHAR', 'DATE') or typeof(${it}) like 'TIMESTAMP%')`;

/** Those that DuckDB lacks, by that name or with that many arguments. */
export const TWINS: Record<string, Twin> = {
  add_months: of((day, months) => `(${day}::date + to_months(${months}::integer))::date`),
  array_join: of((list, sep) => `if(${list} is null, null, coalesce(list_aggr(${list}, 'string_agg', ${sep}), ''))`),
  array_max: of((list) => `list_max(${list})`),
  array_min: of((list) => `list_min(${list})`),
  array_size: of((list) => `len(${list})::integer`),
  btrim: of(
    (text) => `trim(${text}, ' ')`,
    (text, characters) => `trim(${text}, ${characters})`,
  ),
  collect_list: of((it) => `coalesce(list(${it}) filter (where ${it} is not null), [])`),
  collect_set: of((it) => `coalesce(list(distinct ${it}) filter (where ${it} is not null), [])`),
  current_timestamp: of(() => 'now()'),
  date_format: of((time, pattern) => `strftime(${instant(time)}::timestamp, ${pattern})`),
  date_sub: of((day, days) => `${day}::date - ${days}::integer`),
  dateadd: of((day, days) => `${day}::date + ${days}::integer`),
  datediff: of((end, start) => `(${end}::date - ${start}::date)::integer`),
  endswith: of((text, end) => `ends_with(${text}, ${end})`),
  from_unixtime: of(
    (seconds) => `strftime(${ofSeconds(seconds)}::timestamp, '%Y-%m-%d %H:%M:%S')`,
    (seconds, pattern) => `strftime(${ofSeconds(seconds)}::timestamp, ${pattern})`,
  ),
  from_utc_timestamp: of((time, zone) => instant(`timezone(${zone}, ${instant(time)})`)),
  get_json_object: of((json, path) => `if(json_valid(${json}), json_extract_string(${json}, ${path}), null)`),
  iff: of((test, yes, no) => `if(${test}, ${yes}, ${no})`),
  isnotnull: of((it) => `${it} is not null`),
  isnull: of((it) => `${it} is null`),
  locate: of((part, text) => `instr(${text}, ${part})::integer`),
  nanvl: of((it, other) => `if(isnan(${it}), ${other}, ${it})`),
  nullifzero: of((it) => `nullif(${it}, 0)`),
  nvl: of((it, other) => `coalesce(${it}, ${other})`),
  nvl2: of((it, yes, no) => `if(${it} is not null, ${yes}, ${no})`),
  pmod: of((a, b) => `if(${a} % ${b} < 0, (${a} % ${b} + ${b}) % ${b}, ${a} % ${b})`),
  rand: of(() => 'random()'),
  sha: of((it) => `sha1(${it})`),
  sha2: of((it, _bits) => `sha256(${it})`),
  size: of((list) => `len(${list})::integer`),
  startswith: of((text, start) => `starts_with(${text}, ${start})`),
  substring_index: of(
    (text, sep, count) =>
      `case when ${text} is null or ${sep} is null or ${count} is null then null when ${count} = 0 or ${sep} = '' then '' else ` +
      `list_aggr(string_split(${text}, ${sep})[if(${count} > 0, 1, ${count}):if(${count} > 0, ${count}, -1)], 'string_agg', ${sep}) end`,
  ),
  timestamp_micros: of((it) => instant(`make_timestamp(${it}::bigint)`)),
  timestamp_millis: of((it) => instant(`epoch_ms(${it}::bigint)`)),
  timestamp_seconds: of((it) => `to_timestamp(${it})`),
  to_date: of(
    (it) => `${it}::date`,
    (text, pattern) => `${parsed(text, pattern)}::date`,
  ),
  to_timestamp: of(parsed),
  try_to_timestamp: of(
    (it) => `try_cast(${it} as timestamptz)`,
    (text, pattern) => instant(`try_strptime(${zoned(text, pattern)})`),
  ),
  unbase64: of((it) => `from_base64(${it})`),
  unix_micros: of((it) => `epoch_us(${it})`),
  unix_millis: of((it) => floored(it, 1000)),
  unix_seconds: of((it) => floored(it, 1_000_000)),
  unix_timestamp: of(
    () => secondsOf('now()'),
    (it) => secondsOf(instant(it)),
    (text, pattern) => secondsOf(parsed(text, pattern)),
  ),
  zeroifnull: of((it) => `coalesce(${it}, 0)`),
};

/** These take more types than DuckDB's own of that name, and agree with it on the rest. */
export const WIDER: Record<string, Twin> = {
  to_timestamp: of((it) => `if(${isTimeText(it)}, ${instant(it)}, to_timestamp(${it}::double))`),
};

export const AGGREGATE_TWINS = ['collect_list', 'collect_set'];

/** Those that are only spelt otherwise. */
export const RENAMED: Record<string, string> = {
  explode: 'unnest',
  rlike: 'regexp_matches',
  regexp_like: 'regexp_matches',
};

/** Whether the second argument is a time's pattern that is read or written. */
export const PATTERNS: Record<string, 'read' | 'written'> = {
  date_format: 'written',
  from_unixtime: 'written',
  to_date: 'read',
  to_timestamp: 'read',
  try_to_timestamp: 'read',
  unix_timestamp: 'read',
};

export interface Namesake {
  /** Completes "In Spark it". */
  inSpark: string;
  /** For the numbers of arguments with which they differ. By default, all. */
  counts?: number[];
  twin?: Twin;
}

const ofPopulation = { inSpark: 'is that of the population, not of a sample' };
const swapped = { inSpark: 'takes the characters first and the text second', counts: [2] };

/** Both have these, with other meanings. */
export const NAMESAKES: Record<string, Namesake> = {
  array_agg: { inSpark: 'leaves out nulls. collect_list does so here' },
  array_contains: { inSpark: 'gives null if the value is not found and the array has a null' },
  array_distinct: { inSpark: 'keeps the order, and a null' },
  array_position: {
    inSpark: 'gives 0, not null, if the value is not found',
    twin: of(
      (list, it) => `if(${list} is null or ${it} is null, null, coalesce(list_position(${list}, ${it}), 0))::bigint`,
    ),
  },
  concat: { inSpark: 'gives null if any argument is null', twin: (...args) => args.join(' || ') },
  dayname: { inSpark: 'gives three letters', twin: of((it) => `left(dayname(${it}::date), 3)`) },
  dayofweek: { inSpark: 'counts Sunday as 1, not 0', twin: of((it) => `(dayofweek(${it}::date) + 1)::integer`) },
  element_at: { inSpark: "gives a map's value, not a list with it" },
  hash: { inSpark: 'is another hash function' },
  isnan: { inSpark: 'gives false for null', twin: of((it) => `coalesce(isnan(${it}), false)`) },
  kurtosis: ofPopulation,
  log: {
    inSpark: 'is the natural logarithm, not that to base 10',
    counts: [1],
    twin: of((it) => `if(${it} > 0, ln(${it}), null)`),
  },
  ltrim: swapped,
  monthname: { inSpark: 'gives three letters', twin: of((it) => `left(monthname(${it}::date), 3)`) },
  regexp_extract: {
    inSpark: 'gives the first group, not the whole match',
    counts: [2],
    twin: of((text, pattern) => `regexp_extract(${text}, ${pattern}, 1)`),
  },
  regexp_extract_all: {
    inSpark: 'gives the first group of each match, not the whole',
    counts: [2],
    twin: of((text, pattern) => `regexp_extract_all(${text}, ${pattern}, 1)`),
  },
  regexp_replace: {
    inSpark: 'replaces every match, not the first, and writes a group as $1',
    counts: [3],
    twin: of(
      (text, pattern, by) =>
        `regexp_replace(${text}, ${pattern}, regexp_replace(${by}, '\\$(\\d)', '\\\\\\1', 'g'), 'g')`,
    ),
  },
  rtrim: swapped,
  skewness: ofPopulation,
  split: {
    inSpark: 'takes a regular expression, and its first part is [0], not [1]',
    twin: of((text, pattern) => `regexp_split_to_array(${text}, ${pattern})`),
  },
  to_json: { inSpark: 'leaves out the fields that are null' },
  trim: swapped,
  weekday: { inSpark: 'counts Monday as 0, not Sunday', twin: of((it) => `(isodow(${it}::date) - 1)::integer`) },
};
