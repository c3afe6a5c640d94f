import { ConfigError } from '../errors.js';
import { type DataType, type Field, MAX_DECIMAL_DIGITS, type SimpleKind } from './data-type.js';
import { backticked, claimName } from './names.js';
import { asDdl, commented } from './struct-type.js';

export interface Hint {
  path: string[];
  type: DataType;
  comment?: string;
}

/** The first spelling is the one printed. */
const SPELLINGS: Record<SimpleKind, string[]> = {
  string: ['STRING', 'VARCHAR', 'CHAR'],
  binary: ['BINARY'],
  boolean: ['BOOLEAN'],
  byte: ['TINYINT', 'BYTE'],
  short: ['SMALLINT', 'SHORT'],
  integer: ['INT', 'INTEGER'],
  long: ['BIGINT', 'LONG'],
  float: ['FLOAT', 'REAL'],
  double: ['DOUBLE'],
  date: ['DATE'],
  timestamp: ['TIMESTAMP', 'TIMESTAMP_LTZ'],
  timestamp_ntz: ['TIMESTAMP_NTZ'],
  variant: ['VARIANT'],
};

const KINDS = new Map(
  Object.entries(SPELLINGS).flatMap(([kind, names]) => names.map((name) => [name, kind as SimpleKind])),
);

const MAX_DEPTH = 1000;
const WORD = /^[\p{L}\p{N}_]+$/u;
const TOKEN = /`(?:[^`]|``)*`|'(?:[^'\\]|\\.)*'|[\p{L}\p{N}_]+|\S/gu;

/** Parses `path TYPE, ...`, or one of Spark's other spellings of it. A schema is the same list with no dots in it. */
export function parseHints(text: string): Hint[] {
  return new Parser(asDdl(text)).all();
}

/** Whether valid hints, or a valid schema, say that some column has no nulls. */
export function forbidsNulls(text: string): boolean {
  const parser = new Parser(asDdl(text));
  parser.all();
  return parser.hasNotNull;
}

/** Parses `a.b.c`, where a name may be in backticks. Without any, a name is all that lies between two dots. */
export function parsePath(text: string): string[] {
  return text.includes('`') ? parseHints(`${text} STRING`)[0].path : text.trim().split('.');
}

export function parseSchema(text: string): Field[] {
  return toFields(parseHints(text));
}

function toFields(entries: Hint[]): Field[] {
  const taken = new Set<string>();
  const seen = new Set<string>();
  return entries.map(({ path, type, comment }) => {
    if (path.length > 1) throw new ConfigError(`put a name with a dot in backticks: \`${path.join('.')}\``);
    if (seen.has(path[0].toLowerCase())) throw new ConfigError(`${path[0]} is declared twice`);
    seen.add(path[0].toLowerCase());
    return { ...claimName(path[0], taken), type, declared: true, ...(comment !== undefined && { comment }) };
  });
}

export function formatSchema(fields: Field[]): string {
  return fields.map((field) => `${quoteName(field.name)} ${formatType(field.type)}`).join(', ');
}

export function formatHints(hints: Hint[]): string {
  return hints
    .map(({ path, type, comment }) => `${formatPath(path)} ${formatType(type)}${commented(comment)}`)
    .join(', ');
}

export function formatType(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'struct':
      return `STRUCT<${type.fields.map((field) => `${quoteName(field.name)}: ${formatType(field.type)}`).join(', ')}>`;
    case 'array':
      return `ARRAY<${formatType(type.element)}>`;
    case 'map':
      return `MAP<${formatType(type.key)}, ${formatType(type.value)}>`;
    default:
      return SPELLINGS[type.kind][0];
  }
}

export function formatPath(path: string[]): string {
  return path.map(quoteName).join('.');
}

function quoteName(name: string): string {
  return WORD.test(name) ? name : backticked(name);
}

class Parser {
  private readonly tokens: RegExpExecArray[];
  private next = 0;
  private depth = 0;
  hasNotNull = false;

  constructor(text: string) {
    this.tokens = [...text.matchAll(TOKEN)];
  }

  all(): Hint[] {
    const isWrapped = this.tokens[1]?.[0] === '<' && this.accept('STRUCT');
    const hints = isWrapped ? this.angled(() => this.entries()) : this.entries();
    if (this.peek() !== '') this.fail('a comma');
    return hints;
  }

  private entries(): Hint[] {
    const entries: Hint[] = [];
    do {
      const path = [this.name()];
      while (this.accept('.')) path.push(this.name());
      this.accept(':');
      const entry: Hint = { path, type: this.type() };
      this.notNull();
      if (this.accept('COMMENT'))
        entry.comment = this.take(/^'.*'$/s, 'a quoted comment')
          .slice(1, -1)
          .replace(/\\(.)/g, '$1');
      this.notNull();
      entries.push(entry);
    } while (this.accept(',') && this.peek() !== '');
    return entries;
  }

  /** Spark's file sources pass over it too. */
  private notNull(): void {
    if (!this.accept('NOT')) return;
    this.take(/^NULL$/i, 'NULL');
    this.hasNotNull = true;
  }

  private name(): string {
    if (WORD.test(this.peek())) return this.take(WORD, 'a name');
    return this.take(/^`.*`$/s, 'a name')
      .slice(1, -1)
      .replaceAll('``', '`');
  }

  private type(): DataType {
    if (this.accept('ARRAY')) return this.angled(() => ({ kind: 'array', element: this.type() }));
    if (this.accept('STRUCT')) return this.angled(() => ({ kind: 'struct', fields: toFields(this.entries()) }));
    if (this.accept('MAP')) return this.angled(() => this.map());
    if (this.accept('DECIMAL') || this.accept('DEC') || this.accept('NUMERIC')) return this.decimal();
    const kind = KINDS.get(this.peek().toUpperCase());
    if (!kind)
      this.fail('a type such as STRING, BIGINT, DOUBLE, DECIMAL(12,2), TIMESTAMP, ARRAY, MAP, STRUCT or VARIANT');
    this.next++;
    if (kind === 'string') this.numbers(); // Spark's file sources read VARCHAR(n) as STRING too.
    return { kind };
  }

  private map(): DataType {
    if (/^(ARRAY|MAP|STRUCT|VARIANT)$/i.test(this.peek())) this.fail('a simple type for the keys');
    const key = this.type();
    this.take(/^,$/, 'a comma');
    return { kind: 'map', key, value: this.type() };
  }

  private decimal(): DataType {
    const [precision = 10, scale = 0] = this.numbers();
    if (precision < 1 || precision > MAX_DECIMAL_DIGITS || scale > precision) {
      throw new ConfigError(`DECIMAL(${precision},${scale}) needs 1 to 38 digits, and no more of them after the point`);
    }
    return { kind: 'decimal', precision, scale };
  }

  private numbers(): number[] {
    if (!this.accept('(')) return [];
    const numbers = [Number(this.take(/^\d+$/, 'a number'))];
    if (this.accept(',')) numbers.push(Number(this.take(/^\d+$/, 'a number')));
    this.take(/^\)$/, '")"');
    return numbers;
  }

  private angled<T>(inner: () => T): T {
    this.take(/^<$/, '"<"');
    if (++this.depth > MAX_DEPTH) throw new ConfigError(`its types are nested more than ${MAX_DEPTH} deep`);
    const parsed = inner();
    this.depth--;
    this.take(/^>$/, '">"');
    return parsed;
  }

  private peek(): string {
    return this.tokens[this.next]?.[0] ?? '';
  }

  private accept(token: string): boolean {
    const found = this.peek().toUpperCase() === token;
    if (found) this.next++;
    return found;
  }

  private take(pattern: RegExp, expected: string): string {
    if (!pattern.test(this.peek())) this.fail(expected);
    return this.tokens[this.next++][0];
  }

  private fail(expected: string): never {
    const token = this.tokens[this.next];
    const found = token ? `"${token[0]}" at character ${token.index + 1}` : 'the end';
    throw new ConfigError(`expected ${expected}, but found ${found}`);
  }
}
