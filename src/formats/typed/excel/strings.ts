import { Bytes } from '../../../columns/bytes.js';
import type { ReadingOptions } from '../../options.js';
import type { ZipMember } from '../../zip.js';
import { Damage } from '../damage.js';
import { readPart } from './xml.js';

/** Whether text in `element` belongs to a string. `rPh` holds a reading aid for Japanese. */
export function isStringText(
  element: string | undefined,
  parent: string | undefined,
  options: ReadingOptions,
): boolean {
  return element === 't' && (parent !== 'rPh' || options.includePhoneticRuns);
}

/** Characters that XML cannot hold are written as `_x000D_`. */
export function unescapeText(text: string): string {
  return text.replace(/_x([\dA-Fa-f]{4})_/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

/** The table that text cells point into. It is kept as bytes, off the JavaScript heap. */
export class SharedStrings {
  private readonly bytes = new Bytes();
  private readonly offsets = [0];

  async read(part: ZipMember, options: ReadingOptions): Promise<void> {
    let item = '';
    await readPart(
      part,
      {
        open: () => {},
        text: (text, element, parent) => {
          if (isStringText(element, parent, options)) item += text;
        },
        close: (name) => {
          if (name !== 'si') return;
          this.bytes.append(unescapeText(item));
          this.offsets.push(this.bytes.length);
          item = '';
        },
      },
      options,
    );
  }

  at(index: number): string {
    if (this.offsets[index] === undefined || this.offsets[index + 1] === undefined) {
      throw new Damage('a cell points to a string that is not there');
    }
    return this.bytes.text(this.offsets[index], this.offsets[index + 1]);
  }
}
