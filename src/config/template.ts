import { isDeepStrictEqual } from 'node:util';
import { isDatabaseUrl } from '../databases/address.js';
import { ConfigError } from '../errors.js';
import { naming } from '../given-options.js';
import {
  endsInFolder,
  namesPattern,
  PLACEHOLDER,
  placeholdersIn,
  type Sorting,
} from '../sources/files/listing/allotment.js';
import { escapeGlob, GLOB_CHARACTER } from '../sources/files/listing/glob.js';
import type { FolderSpec } from '../sources/files/options.js';
import { canonicalUrl, isLocal, type Location } from '../storage/location.js';
import { foldersOf, resultSinks, type StreamSpec } from '../stream/spec.js';
import { splitSource } from './locations.js';
import type { Surroundings } from './surroundings.js';

export const MAX_TABLES = 1000;
/** PostgreSQL's, which is the shortest. */
const MAX_NAME = 63;

/** The keys whose values take a table's names. Those of the first kind are names in a database or a catalog. */
const IDENTIFIER = /(^|\.)(table|dbtable|gluetable)$/i;
const OWN_FOLDER = /(^|\.)(checkpointlocation|badrecordspath|movedestination)$/i;
const OTHER = /(^|\.)(path|renamedfrom)$/i;
export const takesNames = (key: string) => [IDENTIFIER, OWN_FOLDER, OTHER].some((it) => it.test(key));

/** Stands for any table, where the template is parsed as one stream. */
const standIn = (at: number) => `anytable${at}x`;
export const STAND_IN = /anytable\d+x/g;

/** What the streams of a template differ in. */
export interface Filling {
  name: string;
  source: string;
  /** The key in `overrides`, if there is one for this table. */
  override?: string;
  /** The value of a key for this table. `isOwn` if it was written for this table alone. */
  fill(key: string, value: string, isOwn?: boolean): string;
}

export interface TemplateInput {
  name: string;
  source: string;
  /** The tables that have settings of their own, and whether each is loaded at all. */
  overrides: Map<string, boolean>;
  maxTables?: number;
  build(filling: Filling): StreamSpec;
}

/** A name from outside, as one that is safe in a path, in SQL and in a metric. */
function cleaned(value: string): string {
  const plain = value.normalize('NFKD').replace(/\p{M}/gu, '');
  return plain.replace(/[^\w-]+/g, '_').replace(/^[_-]+|_+$/g, '');
}

/** Tables with one such key would meet in a database, or where letter case does not count. */
export const tableKey = (values: string[]) => values.map(cleaned).join('_').replaceAll('-', '_').toLowerCase();

/** The folder that holds a place of every table. */
export const commonFolder = (place: Location): Location => ({
  ...place,
  url: place.url.replace(/[^/]*anytable\d+x.*/s, ''),
});

/** A stream with names in braces, such as `{table}`, which stands for one stream for each value that they take. */
export class Template {
  readonly name: string;
  readonly maxTables: number;
  /** One stream of all the files. It is never run. */
  readonly whole: StreamSpec;
  readonly folder: FolderSpec;
  readonly sorting: Sorting;
  /** Where the tables that have had files are noted. */
  readonly roster: Location;
  /** The streams that `overrides` describes. */
  readonly overridden: StreamSpec[];
  private readonly names: string[];
  private readonly pattern: string;
  /** Matches the places that its streams write to. */
  private readonly written: RegExp;

  constructor(
    private readonly input: TemplateInput,
    private readonly surroundings: Surroundings,
  ) {
    const { where, baseDir } = surroundings;
    const refuse = (key: string, why: string) => new ConfigError(`${where(key)}: ${why}.`);
    [this.name, this.maxTables] = [input.name, input.maxTables ?? MAX_TABLES];
    const url = naming(where('source'), () => canonicalUrl(input.source, baseDir));
    const source = url.replace(PLACEHOLDER, '*');
    const { root, pattern } = naming(where('source'), () => splitSource(source, baseDir));
    if (pattern === undefined || root.includes('*')) throw refuse('source', "a bucket's name cannot be in braces");
    this.names = placeholdersIn(url);
    if (new Set(this.names).size < this.names.length) throw refuse('source', 'it has one name in braces twice');
    this.pattern = url.slice(root.length);
    this.sorting = { root, names: naming(where('source'), () => namesPattern(this.pattern)) };

    const standIns = this.names.map((_, at) => standIn(at));
    this.whole = input.build({ name: input.name, source, fill: this.filler(standIns) });
    [this.folder] = foldersOf(this.whole);
    const lacking = (place: unknown) => this.names.find((_, at) => !JSON.stringify(place).includes(standIns[at]));
    for (const { folder, listed, given, traits } of resultSinks(this.whole)) {
      const name = traits.runsCode ? undefined : lacking([folder?.url, listed?.url, given]);
      if (name) throw refuse('source', `{${name}} is not in the sink's path or table. Add it there, or write * for it`);
    }
    const { checkpoint } = this.whole;
    const name = lacking(checkpoint.url);
    if (name) throw refuse('checkpointLocation', `it needs {${name}} too, or no names in braces`);
    for (const place of this.folder.ownUrls)
      if (!isLocal(place) && place.split('/')[2].search(STAND_IN) >= 0)
        throw refuse('', "a bucket's name cannot be in braces");
    const home = commonFolder(checkpoint);
    this.roster = { ...home, url: `${home.url}_longshore/.tables/${this.name}/` };

    this.overridden = [...input.overrides.keys()].flatMap((key) => {
      const values = key.split('/');
      if (values.length !== this.names.length)
        throw refuse(`overrides.${key}`, `a table is named here as ${this.names.join('/')}`);
      return this.specFor(values) ?? [];
    });
    const places = [this.whole, ...this.overridden].flatMap((it) => foldersOf(it)[0].ownUrls);
    const escaped = places.map((it) => it.replace(/[^\w/]/g, '\\$&').replace(STAND_IN, '[^/]+'));
    this.written = new RegExp(`^(${escaped.join('|')})`);
  }

  /** The keys of `overrides` that none of these tables has. */
  unusedOverrides(tables: string[][]): string[] {
    const keys = new Set(tables.map(tableKey));
    return [...this.input.overrides].flatMap(([key, isLoaded]) =>
      isLoaded && !keys.has(tableKey(key.split('/'))) ? key : [],
    );
  }

  writesTo(url: string): boolean {
    return this.written.test(url);
  }

  leavesOut(values: string[]): boolean {
    return this.input.overrides.get(this.overrideOf(values) ?? '') === false;
  }

  /** Undefined for a table that is left out. `values` come from outside, and are refused if they make no name. */
  specFor(values: string[]): StreamSpec | undefined {
    if (this.leavesOut(values)) return undefined;
    const { input, sorting, pattern, names, folder } = this;
    const clean = values.map(cleaned);
    const isUnfit = (value: string, at: number) =>
      /^\.\.?$|\//.test(value) || !clean[at] || clean[at].length > MAX_NAME;
    if (values.length !== names.length || values.some(isUnfit))
      throw new ConfigError(`A table's name needs a Latin letter or a digit, and has up to ${MAX_NAME} characters.`);

    const filled = pattern.replace(PLACEHOLDER, (_, name) => escapeGlob(values[names.indexOf(name)]));
    // A file's name is made a glob, as the file may not be there to show that it is no folder.
    const isPlainFile = !endsInFolder(pattern) && !GLOB_CHARACTER.test(filled);
    const source = sorting.root + (isPlainFile ? filled.replace(/\.(?=[^./]*$)/, '\\.') : filled);
    const override = this.overrideOf(values);
    const spec = input.build({ name: [input.name, ...clean].join('.'), source, override, fill: this.filler(clean) });
    const [own] = foldersOf(spec);
    const shared = (it: FolderSpec) => [it.notifications, it.queue?.address, it.discovery.listingBudget];
    if (!isDeepStrictEqual(shared(own), shared(folder)))
      throw new ConfigError(
        `${this.surroundings.where(`overrides.${override}`)}: the tables share their listing and their queue, so those options cannot differ.`,
      );
    return { ...spec, sources: [{ ...own, allotment: { ...sorting, template: input.name, values } }] };
  }

  private overrideOf(values: string[]): string | undefined {
    return [...this.input.overrides.keys()].find((key) => tableKey(key.split('/')) === tableKey(values));
  }

  private filler(clean: string[]): Filling['fill'] {
    return (key, value, isOwn = false) => {
      if (!takesNames(key) || isDatabaseUrl(value)) return value;
      const spelt = IDENTIFIER.test(key) ? clean.map((it) => it.replaceAll('-', '_').toLowerCase()) : clean;
      const filled = value.replace(PLACEHOLDER, (whole, name) => spelt[this.names.indexOf(name)] ?? whole);
      const isShared = filled === value && !isOwn && OWN_FOLDER.test(key);
      return isShared ? [value.replace(/\/+$/, ''), ...clean].join('/') : filled;
    };
  }
}

/** What a config or a command line asks to be run. */
export interface Plan {
  streams: StreamSpec[];
  templates: Template[];
}

/** Each template counts as one stream of all its files. */
export const specsOf = ({ streams, templates }: Plan) => [...streams, ...templates.map(({ whole }) => whole)];

/** Whether the source has a name in braces that one of the `values` takes up. */
export function isTemplate(source: string, values: [string, string][]): boolean {
  const names = isDatabaseUrl(source) ? [] : placeholdersIn(source);
  return values.some(([key, value]) => takesNames(key) && placeholdersIn(value).some((it) => names.includes(it)));
}
