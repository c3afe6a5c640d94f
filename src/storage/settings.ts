import { z } from 'zod';

/** How to reach a store, where the SDK's usual chain is not enough. May hold secrets. */
export const storageSettings = z
  .strictObject({
    endpoint: z.url(),
    region: z.string(),
    accessKeyId: z.string(),
    secretAccessKey: z.string(),
    sessionToken: z.string(),
    forcePathStyle: z.boolean(),
  })
  .partial()
  .refine((settings) => !settings.accessKeyId === !settings.secretAccessKey, {
    error: 'accessKeyId and secretAccessKey go together',
  });

export type StorageSettings = z.infer<typeof storageSettings>;
