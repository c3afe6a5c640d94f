import { Refusal } from '../../errors.js';
import { formatOfName } from '../../formats/extensions.js';
import type { ObjectStore } from '../../storage/store.js';

/** Partition folders are not hidden, even where the column's name begins with an underscore. */
export const HIDDEN = /(^|\/)(\.|_[^/=]*(\/|$))/;
/** A crashed first batch leaves these in a folder with no log, and so does a rival that is about to create the table. */
const OWN_PART = /(^|\/)part-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(-[0-9a-z]+)?\.\w+\.parquet$/;
const AT_TOP_OR_IN_PARTITION = /^(?:[^/]+=[^/]*\/)*([^/]+)$/;
/** Spark and Hive may give their files no extension. */
const ENGINE_NAME = /^(part-|\d{6}_\d+)/;

/** Other folders in a table's folder may hold a checkpoint or bad records, so only columnar files count there. */
function isDataFile(key: string): boolean {
  if (HIDDEN.test(key)) return false;
  const name = AT_TOP_OR_IN_PARTITION.exec(key)?.[1];
  return name ? ENGINE_NAME.test(name) || formatOfName(name) !== undefined : /\.(parquet|orc|avro)$/i.test(key);
}

const ICEBERG_METADATA = /^metadata\/[^/]+\.metadata\.json(\.gz)?$/;

/** The format of the lake table that a store holds, if any. One that has both kinds of metadata is written as Delta. */
export async function tableFormatIn(store: ObjectStore): Promise<string | undefined> {
  const holds = async (prefix: string, pattern: RegExp) => {
    for await (const page of store.list(prefix, { pageSize: 10, onUnreadable() {} }))
      if (page.some(({ key }) => pattern.test(key))) return true;
    return false;
  };
  if (store.url.startsWith('iceberg:')) return 'iceberg';
  if (await holds('_delta_log/0', /./)) return 'delta';
  return (await holds('metadata/v', ICEBERG_METADATA)) || (await holds('metadata/0', ICEBERG_METADATA))
    ? 'iceberg'
    : undefined;
}

/** The folder of a table that is still to be created. It must hold nobody's data, which a vacuum would take for litter. */
export class NewTable {
  private hasLooked = false;
  private foreignFile: string | undefined;
  /** When the folder was first seen with no data file. */
  emptyAt: number | undefined;

  /** `isOwn` tells the files of this format's metadata, which a creation that was cut short leaves. */
  constructor(
    private readonly store: ObjectStore,
    private readonly format: string,
    private readonly isOwn = (_key: string) => false,
  ) {}

  /** A stream may wait long for its first rows, and does not list the folder all that while. */
  async lookOnce(): Promise<void> {
    if (!this.hasLooked || this.foreignFile) await this.look();
  }

  /** Refuses by what the folder held when it was last looked at. */
  check(): void {
    if (this.foreignFile === undefined) return;
    throw new Refusal(
      `No table is created in ${this.store.url}, which holds data files, such as ${this.foreignFile}, and no ${this.format === 'delta' ? 'Delta log' : 'table'}. ` +
        'The table would not have their rows, and a vacuum could delete them. Choose an empty folder, or move them away.',
    );
  }

  /** Checks the folder afresh, for a commit that adds the files with these keys. */
  async checkAgain(added: string[]): Promise<void> {
    await this.look(new Set(added));
    this.check();
  }

  private async look(added = new Set<string>()): Promise<void> {
    const now = Date.now();
    let isEmpty = true;
    let foreignFile: string | undefined;
    for await (const page of this.store.list('', { onUnreadable() {} })) {
      const files = page.filter(({ key, size }) => size > 0 && isDataFile(key) && !this.isOwn(key));
      isEmpty &&= files.length === 0;
      foreignFile = files.find(({ key }) => !OWN_PART.test(key) && !added.has(key))?.key;
      if (foreignFile) break;
    }
    const found = isEmpty ? undefined : await tableFormatIn(this.store);
    if (found && found !== this.format)
      throw new Refusal(
        `${this.store.url} holds a table of another format. Set sink.format=${found}, or choose another folder.`,
      );
    // Another writer may have created the table meanwhile.
    if (found) foreignFile = undefined;
    this.hasLooked = true;
    this.foreignFile = foreignFile;
    if (isEmpty) this.emptyAt ??= now;
  }
}

export const noTable = (url: string) =>
  new Refusal(
    `There is no Delta or Iceberg table at ${url}, and query reads no other kind. A stream creates its table with its first rows.`,
  );
