import { z } from 'zod';
import { type Declarations, shapeOf } from '../../declared-options.js';
import { parsedBy } from '../../option-values.js';
import { cloudOf } from '../../storage/location.js';

/** Glue folds names to lower case. */
const tableName = parsedBy((text) => {
  const [, database, table] = /^([\w-]{1,255})\.([\w-]{1,255})$/.exec(text.toLowerCase()) ?? [];
  return table ? { database, table } : undefined;
}, 'database.table, in letters, digits, _ and -');

export const GLUE = {
  glueTable: {
    value: tableName.optional(),
    about: 'Registers the table in Glue under this name, written as `database.table`. The database must exist.',
    see: 'engines.md#aws-glue-and-athena',
  },
  glueRegion: {
    value: z.string().min(1).optional(),
    about: 'Names the region of the Glue catalog.',
    default: "the `region` of the table's storage, or else the SDK's",
  },
  glueCatalogId: {
    value: z.string().min(1).optional(),
    about: "Gives the id of another account's catalog.",
    default: "the caller's account",
  },
  glueEndpoint: {
    value: z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).optional(),
    about: 'Gives the URL of Glue. The variable `AWS_ENDPOINT_URL_GLUE` sets it too.',
    default: "the SDK's",
  },
} satisfies Declarations;

export const glueOptions = z.object(shapeOf(GLUE));

export type GlueOptions = z.infer<typeof glueOptions>;

/** The option to blame, and why, if these cannot apply to the table at `url`. */
export function glueFault(options: GlueOptions, url: string): [option: string, why: string] | undefined {
  if (options.glueTable) {
    return cloudOf(url) === 'aws' ? undefined : ['glueTable', 'only a table in S3 can be registered in Glue'];
  }
  const stray = glueOptions.keyof().options.find((name) => options[name] !== undefined);
  return stray && [stray, 'it needs glueTable'];
}
