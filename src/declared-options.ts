import type { z } from 'zod';

// Each option is declared once, with its text. `npm run generate` makes docs/reference/options.md and
// config/schema.json from these declarations. They are plain data, since every thread of every run loads them.

/** What the manual and an editor say of an option. The texts are Markdown. */
export interface Described {
  /** What it does, in sentences. The first starts with a verb, since the reference puts the option's name before it. */
  about: string;
  /** The default, where the parser does not supply it. It follows the word "Default:". */
  default?: string;
  /** The page that explains more, from docs/reference/. */
  see?: string;
}

export interface Option extends Described {
  value: z.ZodType;
}

/** An option of a source of files, which a user may bring from an Auto Loader job. */
export interface ReaderOption extends Option {
  autoLoader: 'same' | 'own' | { differs: string };
}

export type Declarations = Record<string, Option>;
export type ReaderDeclarations = Record<string, ReaderOption>;

export type ShapeOf<Group extends Declarations> = { [Name in keyof Group]: Group[Name]['value'] };

/** The parsers of these options, as a zod shape. */
export function shapeOf<Group extends Declarations>(group: Group): ShapeOf<Group> {
  const shape: Record<string, z.ZodType> = {};
  for (const name in group) shape[name] = group[name].value;
  return shape as ShapeOf<Group>;
}
