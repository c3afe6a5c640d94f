import { z } from 'zod';
import { ReceiptLog } from '../checkpoint/receipt-log.js';
import { mapConcurrently } from '../concurrency.js';
import { type Template, tableKey } from '../config/template.js';
import { ConfigError, clauseOf, Refusal } from '../errors.js';
import { fileFilter, isHidden, UNKNOWN_FORMAT } from '../sources/files/listing/filter.js';
import { keyedFrom, SharedListing } from '../sources/files/listing/shared.js';
import { createOnce } from '../storage/create-once.js';
import type { OpenStore } from '../storage/open.js';
import { type ObjectInfo, readAll } from '../storage/store.js';
import { foldersOf, type StreamSpec } from '../stream/spec.js';

const MAX_REFUSALS = 100;
const entry = z.array(z.string());

/**
 * Decides which tables a template has. Each is noted in the roster, under a key that ignores letter case. So of two
 * names that clash the first keeps the table, in every process, and a table whose folder is empty is still known.
 */
export class Tables {
  /** By their values, those that have files and get no stream, with the reasons. */
  readonly refusals = new Map<string, string>();
  /** The values that hold each key. */
  private readonly holders = new Map<string, string[]>();

  constructor(
    public template: Template,
    private readonly openStore: OpenStore,
    private readonly onRefusal: (message: string) => void,
  ) {}

  /** Reads the roster, and gives the streams that have begun. */
  async recall(isWanted: (spec: StreamSpec) => boolean = () => true): Promise<StreamSpec[]> {
    const roster = await this.openStore(this.template.roster);
    const keys: string[] = [];
    for await (const page of roster.list(''))
      keys.push(...page.map(({ key }) => key).filter((key) => /^\w+$/.test(key)));
    const specs = await mapConcurrently(keys.sort(), 16, async (key) => {
      const spec = this.specFor(await this.holderOf(key));
      if (!spec || !isWanted(spec)) return [];
      // One that cannot be read is started, and says why it fails.
      const last = await this.openStore(spec.checkpoint)
        .then((it) => new ReceiptLog(it).last())
        .catch(() => true);
      return last ? [spec] : [];
    });
    return specs.flat();
  }

  /** The stream for these files, if one of them is to be loaded. With `claims`, the roster gets the table. */
  async admit(values: string[], files: ObjectInfo[], claims: boolean): Promise<StreamSpec | undefined> {
    const { template, holders } = this;
    const { root } = template.sorting;
    const [id, key] = [values.join('/'), tableKey(values)];
    const visible = files.filter(
      (it) => it.size > 0 && !it.key.split('/').some(isHidden) && !template.writesTo(root + it.key),
    );
    if (visible.length === 0 || this.refusals.has(id) || template.leavesOut(values)) return undefined;
    if (!holders.has(key) && holders.size >= template.maxTables)
      return this.refuse(id, `There are ${template.maxTables} tables already. Raise maxTables.`);
    const spec = this.specFor(values);
    if (!spec) return undefined;
    const [folder] = foldersOf(spec);
    const filter = fileFilter(folder);
    if (!keyedFrom(folder.source.url, root, visible).some((it) => (filter(it) ?? UNKNOWN_FORMAT) === UNKNOWN_FORMAT))
      return undefined;

    if (!holders.has(key)) {
      // At once, so that the cap holds for names that come together.
      holders.set(key, values);
      if (claims) await this.claim(key, values);
    }
    const holder = holders.get(key)?.join('/');
    if (holder === id) return spec;
    return this.refuse(
      id,
      `Its table would be that of "${holder}". Rename it. If that one has gone for good, delete ${template.roster.url}${key}.`,
    );
  }

  specFor(values: string[]): StreamSpec | undefined {
    try {
      return this.template.specFor(values);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return this.refuse(values.join('/'), `${clauseOf(error)}. Rename it, or leave it out in overrides.`);
    }
  }

  private async claim(key: string, values: string[]): Promise<void> {
    try {
      const roster = await this.openStore(this.template.roster);
      // Whoever else writes these very bytes means the same.
      if ((await createOnce(roster, key, Buffer.from(JSON.stringify(values)))) === 'theirs') await this.holderOf(key);
    } catch (error) {
      this.holders.delete(key);
      throw error;
    }
  }

  private async holderOf(key: string): Promise<string[]> {
    const roster = await this.openStore(this.template.roster);
    const text = String(await readAll(roster, key));
    const values = await Promise.resolve()
      .then(() => entry.parse(JSON.parse(text)))
      .catch(() => {
        throw new Refusal(`${roster.url}${key} should name a table, and is damaged. Delete it.`);
      });
    this.holders.set(key, values);
    return values;
  }

  private refuse(id: string, why: string): undefined {
    if (this.refusals.has(id) || this.refusals.size >= MAX_REFUSALS) return;
    this.refusals.set(id, why);
    this.onRefusal(
      `${this.template.name}: the files of "${id}" in ${this.template.sorting.root} are not loaded. ${why}`,
    );
  }
}

/** The streams that a template has, or would have at its next run. It writes nothing. `name` is the only one that is needed. */
export async function tablesOf(
  template: Template,
  openStore: OpenStore,
  onWarning: (message: string) => void,
  name = template.name,
): Promise<StreamSpec[]> {
  const tables = new Tables(template, openStore, onWarning);
  const recalled = await tables.recall((spec) => name === template.name || name === spec.name);
  if (name !== template.name && recalled.length > 0) return recalled;
  const found = new Map(recalled.map((spec) => [foldersOf(spec)[0].allotment?.values.join('/'), spec]));
  const meet = async (values: string[], files: ObjectInfo[]) => {
    const spec = found.has(values.join('/')) ? undefined : await tables.admit(values, files, false);
    if (spec) found.set(values.join('/'), spec);
  };
  const { folder, sorting } = template;
  const greeter = { meet, onWarning, onStray() {} };
  await new SharedListing(folder, sorting, await openStore(folder.source), greeter, new AbortController().signal)
    .list()
    .catch((error) => {
      if (found.size === 0) throw error;
      onWarning(`${clauseOf(error)}. So tables that have not begun are left out.`);
    });
  return [...found.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}
