import { z } from 'zod';
import { ConfigError, messageOf } from '../errors.js';
import { backticked } from './names.js';

// Spark's StructType, as `schema.json()` gives it and as Python writes it. Both become DDL, which has the one parser.

export const commented = (text?: string) => (text === undefined ? '' : ` COMMENT '${text.replace(/['\\]/g, '\\$&')}'`);
const entry = (name: string, type: string, isNullable = true) =>
  `${backticked(name)} ${type}${isNullable ? '' : ' NOT NULL'}`;

/** DDL is given back as it is. */
export function asDdl(text: string): string {
  if (/^\s*[{[]/.test(text)) return fromJson(text);
  return /^\s*(\w+\.)?StructType\s*\(/.test(text) ? fromPython(text) : text;
}

function fromJson(text: string): string {
  const type: z.ZodType<string> = z.lazy(() =>
    z.union([
      z.string().regex(/^\w+(\([\d, ]+\))?$/),
      z.object({ fields }).transform((it) => `STRUCT<${it.fields}>`),
      z.object({ elementType: type }).transform((it) => `ARRAY<${it.elementType}>`),
      z.object({ keyType: type, valueType: type }).transform((it) => `MAP<${it.keyType}, ${it.valueType}>`),
    ]),
  );
  const metadata = z.object({ comment: z.string().optional() }).optional();
  const fields = z
    .array(z.object({ name: z.string(), type, nullable: z.boolean().optional(), metadata }))
    .transform((all) =>
      all.map((it) => entry(it.name, it.type, it.nullable) + commented(it.metadata?.comment)).join(', '),
    );
  try {
    const parsed = JSON.parse(text);
    const { data, error } = fields.safeParse(parsed.fields ?? parsed);
    if (!error) return data;
    const [at] = error.issues[0].path;
    throw new Error(
      typeof at === 'number' ? `its field ${at + 1} lacks a name or a known type` : 'it has no list of fields',
    );
  } catch (error) {
    throw new ConfigError(`it is not the JSON of a StructType: ${messageOf(error)}`);
  }
}

const PYTHON_TOKEN = /#.*|"[^"\\]*"|'[^'\\]*'|[\w.]+(\s*=)?|\S/g;
/** Those whose place cannot be mistaken. */
const KEYWORDS = /^(fields|nullable|elementType|containsNull|valueContainsNull)\s*=/;

function fromPython(text: string): string {
  const tokens = (text.match(PYTHON_TOKEN) ?? []).filter((it) => !it.startsWith('#') && !KEYWORDS.test(it));
  let next = 0;
  const fail = (): never => {
    throw new ConfigError(
      `${tokens[next - 1] ?? 'its end'} is not understood in a StructType. Paste what schema.json() prints instead`,
    );
  };
  const listUpTo = (closer: string): string[] => {
    const items: string[] = [];
    while (tokens[next] !== closer) {
      items.push(value());
      if (tokens[next] === ',') next++;
    }
    next++;
    return items;
  };
  function value(): string {
    const token = tokens[next++] ?? fail();
    if (token === '[') return listUpTo(']').join(', ');
    if (/^(True|False|\d+|".*"|'.*')$/s.test(token)) return token;
    const [, kind] = /^(?:\w+\.)?(\w+Type|StructField)$/.exec(token) ?? fail();
    if (tokens[next++] !== '(') fail();
    const [first, second, third] = listUpTo(')');
    if (kind === 'StructField') return entry(/^["'](.*).$/s.exec(first)?.[1] ?? fail(), second, third !== 'False');
    if (kind === 'StructType') return `STRUCT<${first ?? ''}>`;
    if (kind === 'ArrayType') return `ARRAY<${first}>`;
    if (kind === 'MapType') return `MAP<${first}, ${second}>`;
    if (kind === 'DecimalType') return `DECIMAL(${first ?? 10},${second ?? 0})`;
    return kind.replace(/Type$/, '').replace('NTZ', '_NTZ');
  }
  const ddl = value();
  if (next++ < tokens.length) fail();
  return ddl;
}
