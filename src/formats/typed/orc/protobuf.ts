import { Cursor } from '../cursor.js';
import { Damage } from '../damage.js';

const [VARINT, FIXED64, BYTES, FIXED32] = [0, 1, 2, 5];

/** One Protocol Buffers message, in which ORC keeps its metadata. Fields go by their numbers. */
export class Message {
  private readonly fields = new Map<number, (number | Buffer)[]>();

  constructor(bytes: Buffer) {
    const cursor = new Cursor(bytes);
    while (cursor.left > 0) {
      const tag = Number(cursor.varint());
      const values = this.fields.get(tag >>> 3) ?? [];
      this.fields.set(tag >>> 3, values);
      const wire = tag & 7;
      if (wire === VARINT) values.push(Number(cursor.varint()));
      else if (wire === BYTES) values.push(cursor.take(Number(cursor.varint())));
      else if (wire === FIXED64 || wire === FIXED32) cursor.take(wire === FIXED64 ? 8 : 4);
      else throw new Damage('its metadata has a field of no known kind');
    }
  }

  has(id: number): boolean {
    return this.fields.has(id);
  }

  number(id: number): number {
    return this.numbers(id).at(-1) ?? 0;
  }

  /** Packed or not. */
  numbers(id: number): number[] {
    return (this.fields.get(id) ?? []).flatMap((value) => {
      if (typeof value === 'number') return [value];
      const numbers: number[] = [];
      for (const cursor = new Cursor(value); cursor.left > 0; ) numbers.push(Number(cursor.varint()));
      return numbers;
    });
  }

  texts(id: number): string[] {
    return this.buffers(id).map(String);
  }

  messages(id: number): Message[] {
    return this.buffers(id).map((bytes) => new Message(bytes));
  }

  /** Messages that each hold a key and a value. */
  pairs(id: number): Map<string, string> {
    return new Map(this.messages(id).map((pair) => [pair.texts(1)[0], pair.texts(2)[0]]));
  }

  private buffers(id: number): Buffer[] {
    return (this.fields.get(id) ?? []).filter((value) => typeof value !== 'number');
  }
}
