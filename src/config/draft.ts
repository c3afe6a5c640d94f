import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import type { Field } from '../schema/data-type.js';
import { formatHints } from '../schema/ddl.js';
import { hintsOfSchema } from '../schema/hints.js';
import { properName } from './options.js';
import { isSinkOption } from './sink.js';
import { STREAM_KEYS } from './stream.js';

/** What `longshore init` has found. */
export interface Draft {
  name: string;
  source: string;
  table: string;
  options: [key: string, value: string][];
  columns: Field[];
  /** What the columns were inferred from, in words. */
  sample: string;
  suggested?: { option: string; value: string; why: string };
  /** The config's own name. */
  file: string;
}

const SECRET = /secret|password|passphrase|privateKey$|token|connectionString|accessKey/i;
const OF_STREAM = [...STREAM_KEYS, 'transform', 'rescued', 'expectations'];

const variableFor = (key: string) => (properName(key) ?? key).replace(/(?<=[a-z])(?=[A-Z])|\W/g, '_').toUpperCase();

/** The environment variables that stand for secrets in the draft. */
export const secretsIn = (options: Draft['options']) =>
  options.flatMap(([key]) => (SECRET.test(key) ? variableFor(key) : []));

/** A config file reads `${NAME}` from the environment, and a column's name comes from a stranger's file. */
const literal = (text: string) => text.replace(/\$\{\w+(:-[^}]*)?\}/g, '$$$&');

const indented = (depth: number, text: string) => text.trimEnd().replace(/^(?=.)/gm, '  '.repeat(depth));
const pair = (key: string, value: string) =>
  stringify(
    { [key]: SECRET.test(key) ? `\${${variableFor(key)}}` : literal(value) },
    { schema: 'failsafe', lineWidth: 0 },
  );
const remark = (text: string) => text.replace(/[\p{Cc}\u2028\u2029]/gu, ' ');

const COMMENTS: Record<string, string> = {
  inferColumnTypes: 'A column that appears later gets its type from its values. Without this, it would be a string.',
  inferTimestamp: 'Text in JSON may then become a DATE or a TIMESTAMP.',
  preset: 'It stands for a set of options, which "longshore presets NAME" prints. Any option here overrides them.',
  recordsPath: "The rows are the objects in this array. The document's other fields are in the column _envelope.",
};

/** A config with one stream, and comments for someone who has not seen one before. */
export function draftText({ name, source, table, options, columns, sample, suggested, file }: Draft): string {
  const streamKey = (key: string) => OF_STREAM.find((it) => it.toLowerCase() === key.toLowerCase());
  const own = options.filter(([key]) => streamKey(key));
  const forSink = options.filter((it) => !own.includes(it) && isSinkOption(it, table));
  const has = (wanted: string) => options.some(([key]) => (properName(key) ?? streamKey(key)) === wanted);
  // A preset has its own hints, and keeps them up to date.
  const writesHints = columns.length > 0 && !has('schema') && !has('preset');
  const reading = options
    .filter((it) => !own.includes(it) && !forSink.includes(it) && !(writesHints && properName(it[0]) === 'schemaHints'))
    .map(([key, value]) => (COMMENTS[key] ? `# ${COMMENTS[key]}\n` : '') + pair(key, value));
  if (suggested)
    reading.push(
      `# ${remark(suggested.why)} To use it, take the hints out too.\n# ${remark(pair(suggested.option, suggested.value).trim())}\n`,
    );
  if (writesHints) {
    const hints = hintsOfSchema(columns).map((hint) => formatHints([hint]));
    reading.push(
      `# The types that were found in ${sample}. Correct any before the first load, such as DOUBLE to\n` +
        '# DECIMAL(12,2) for money. A value that does not fit its column is kept in _rescued_data.\n',
      pair('schemaHints', `${hints.join(',\n')}\n`),
    );
  }
  const sink = [pair('path', table), ...forSink.map(([key, value]) => pair(key.replace(/^sink\./i, ''), value))];
  const schema = join(dirname(createRequire(import.meta.url).resolve('longshore/package.json')), 'config/schema.json');
  return `# yaml-language-server: $schema=${schema}
#
# longshore preview ${remark(file)}     shows the first rows, and writes nothing
# longshore run ${remark(file)} --once  loads what is new, and exits
# longshore run ${remark(file)}         keeps loading, with a dashboard at http://127.0.0.1:8080
#
# Relative paths start from this file's folder.

streams:
  ${name}:
    # Where the files land. Each is loaded once.
${indented(2, pair('source', source))}
    options:
${indented(3, reading.join(''))}
${own.map(([key, value]) => `${indented(2, pair(streamKey(key) ?? key, value))}\n`).join('')}    # The table, which also holds the record of the files that it has. It is Delta, unless you add "format: iceberg".
    sink:
${indented(3, sink.join(''))}
    # Files load as they arrive. For fewer and larger commits:
    # trigger: { processingTime: 1 minute }
    # SQL can change the rows on their way in:
    # transform: select * exclude (email) from batch
`;
}
