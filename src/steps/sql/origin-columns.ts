import type { LineageColumns } from '../../columns/row-rules.js';
import { lineageFields } from '../../loading/stamper.js';
import type { Field } from '../../schema/data-type.js';
import { findField, STRING } from '../../schema/data-type.js';
import { nodesIn } from './carry.js';
import type { QueryNode, Traced } from './lineage.js';
import { mentions, traceColumns } from './lineage.js';
import type { Shown } from './sandbox.js';
import { timeLiteral } from './sandbox.js';
import { FILE_NAME_COLUMN } from './spark/translate.js';

interface Merging extends QueryNode {
  modifiers?: { type: string; distinct_on_targets?: unknown[] }[];
  aggregate_handling?: string;
}

/** It is the file's URL until the view makes a struct of it. */
const METADATA: Field = { name: '_metadata', type: STRING };

/** The members of `_metadata` that a query names, with '' for the whole, unless it has a column of its own so named. */
function membersAsked(query: QueryNode): string[] {
  const nodes = [...nodesIn<{ alias?: string; column_names?: string[] }>(query, true)];
  if (nodes.some(({ alias }) => alias?.toLowerCase() === METADATA.name)) return [];
  return nodes.flatMap(({ column_names: names = [] }) => {
    const path = names.map((it) => it.toLowerCase());
    const at = path.indexOf(METADATA.name);
    const isColumn = at === 0 || (at === 1 && /^file_/.test(path[2]));
    return isColumn ? (path[at + 1] ?? '') : [];
  });
}

/**
 * A query can name the columns for each row's file and time of loading. They are in `batch` only if it does, so that
 * `select distinct *` and the like mean what they would without them.
 */
export class OriginColumns {
  readonly fields: Field[];
  /** The query asks for more of Spark's `_metadata` than a file's URL tells. */
  readonly lacksMetadata: boolean;
  private readonly time: Field | undefined;
  private readonly metadata: Field | undefined;

  constructor(
    private readonly query: QueryNode,
    private readonly schema: Field[],
    names: Required<LineageColumns>,
  ) {
    const nodes = [...nodesIn<{ alias?: string; class?: string }>(query, true)];
    const hasStar = nodes.some((it) => it.class === 'STAR');
    const isAsked = ({ name }: Field) => {
      const namesakes = nodes.filter(({ alias }) => alias?.toLowerCase() === name.toLowerCase());
      // As in `_loaded_at::date as _loaded_at`. Beside a star, the result would have two of that name.
      const isRewritten = !hasStar && namesakes.some((it) => mentions(it, name));
      return mentions(query, name) && !findField(schema, name) && (namesakes.length === 0 || isRewritten);
    };
    const members = findField(schema, METADATA.name) ? [] : membersAsked(query);
    this.lacksMetadata = members.some((it) => !/^file_(path|name)$/.test(it));
    this.metadata = members.length > 0 ? METADATA : undefined;
    const own = [...lineageFields(names), { name: FILE_NAME_COLUMN, type: STRING }].filter(isAsked);
    this.fields = this.metadata ? [...own, METADATA] : own;
    this.time = findField(own, names.time);
  }

  shown(link: string | undefined, loadedAt: number, rewrites = new Map<string, string>()): Shown {
    const all = new Map(rewrites);
    if (this.time) all.set(this.time.name, timeLiteral(loadedAt));
    if (this.metadata)
      all.set(METADATA.name, `{file_path: _metadata, file_name: parse_filename(_metadata, 'forward_slash')}`);
    const urls = this.fields.filter((it) => it !== this.time);
    return { rewrites: all, aliases: new Map(link ? urls.map((it) => [it, link]) : []) };
  }

  /** Leaves out those that only a star brought. `select *, _source_file` gives two, and DuckDB numbers the second. */
  withoutStarred(result: Field[]): Field[] {
    const starred = this.starredIn(this.query);
    const isTwin = ({ name }: Field) => {
      const [, first = ''] = /^(.+)[_:]1$/.exec(name) ?? [];
      return findField(this.fields, first) && findField(result, first) && !findField(this.schema, name);
    };
    return result.filter((it) => !isTwin(it) && !findField(starred, it.name));
  }

  /** One that a star brings into `distinct` or `group by all`, where it would keep equal rows of two files apart. */
  findSplitting(): Field | undefined {
    const merges = ({ modifiers = [], aggregate_handling }: Merging) =>
      aggregate_handling === 'FORCE_AGGREGATES' ||
      modifiers.some((it) => it.type === 'DISTINCT_MODIFIER' && !it.distinct_on_targets?.length);
    return [...nodesIn<Merging>(this.query, true)].filter(merges).flatMap((it) => this.starredIn(it))[0];
  }

  /** Whether the result's column of this name is the file's URL, unchanged. */
  passesFile(name: string): boolean {
    const traced = this.trace(this.query).find((it) => it.name === name.toLowerCase());
    return this.fields.some((it) => it !== this.time && it !== this.metadata && it.name === traced?.origin);
  }

  private starredIn(query: QueryNode): Field[] {
    return this.fields.filter(({ name }) => {
      const found = this.trace(query).filter((it) => it.name === name.toLowerCase());
      return found.length > 0 && found.every(({ origin, isNamed }) => origin === name && !isNamed);
    });
  }

  private trace(query: QueryNode): Traced[] {
    const columns = [...this.schema, ...this.fields].map(({ name }) => name);
    return traceColumns(query, columns);
  }
}
