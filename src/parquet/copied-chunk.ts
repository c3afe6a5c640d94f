import type { Bounds } from './bounds.js';
import type { Codec } from './codecs.js';
import { Pages, type StoredPage } from './pages.js';
import type { Leaf } from './schema.js';

/** The pages of one leaf in another writer's row group, every value of which has been checked. */
export interface CheckedChunk {
  pages: StoredPage[];
  /** Taken from the values, and not from what the writer said of them. */
  bounds: Bounds;
}

/** The pages keep their bodies. They get new headers, as the old ones may have bounds that cannot be trusted. */
export class CopiedChunk extends Pages {
  private readonly dictionary: StoredPage | undefined;

  constructor(leaf: Leaf, codec: Codec, isBounded: boolean, { pages, bounds }: CheckedChunk) {
    super(leaf, codec, isBounded);
    this.bounds.merge(bounds);
    for (const page of pages) {
      if (page.kind === 'dictionary') this.dictionary = page;
      else this.addData(page, page.count, page.kind === 'numbers');
    }
  }

  protected writeDictionary(): void {
    if (this.dictionary) this.addDictionary(this.dictionary, this.dictionary.count);
  }
}
