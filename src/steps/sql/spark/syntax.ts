/** `always` is odd in DuckDB's SQL by itself. The others count only beside something that only Spark has. */
export type Gravity = 'always' | 'refused' | 'warned';

/** What both dialects take, with other meanings. They are looked for outside strings, names in quotes and comments. */
const DIFFERENCES: [RegExp, Gravity, string][] = [
  [
    /(?<![\w.])\d+(\.\d+)?(L|BD|D|F)\b/gi,
    'always',
    'a letter after a number names its column here. Write a cast, such as 1::bigint',
  ],
  [
    /\bas\s+timestamp\s*\)/gi,
    'refused',
    "a cast to timestamp gives TIMESTAMP_NTZ here, and ignores an offset. Write timestamptz for Spark's, or datetime for DuckDB's",
  ],
  [
    /\bas\s+decimal\s*\)/gi,
    'refused',
    'a bare decimal has three places here, and none in Spark. Give its precision and scale',
  ],
  [
    /\bextract\s*\(\s*(dow|dayofweek)\b/gi,
    'refused',
    'Sunday is 0 here, and 1 in Spark. Write spark.dayofweek(…) or duckdb.dayofweek(…)',
  ],
  [/\bsubstr(ing)?\s*\([^(),]+,\s*0\s*,/gi, 'refused', 'a substring from 0 is a character shorter here. Start at 1'],
  [/\^(?!@)/g, 'refused', '^ is a power here, and an exclusive or in Spark. Write pow(…) or xor(…)'],
  [
    /\bas\s+(int|integer|bigint|long|smallint|tinyint)\s*\)/gi,
    'warned',
    'a cast to a whole number rounds here, and cuts in Spark. Write trunc(x)::int to cut, or x::int to round',
  ],
];

const QUOTED = /'[^']*'|"[^"]*"|--.*|\/\*[\s\S]*?\*\//g;

export function differencesIn(sql: Buffer): { at: number; gravity: Gravity; message: string }[] {
  // As Latin-1, each byte is a character.
  const code = sql.toString('latin1').replace(QUOTED, (it) => '_'.repeat(it.length));
  return DIFFERENCES.flatMap(([pattern, gravity, message]) =>
    [...code.matchAll(pattern)].map(({ index: at }) => ({ at, gravity, message })),
  );
}
