import { createRequire } from 'node:module';

// Required, not imported: Node 20 lexes every CommonJS file that is imported, and for these two and what they import
// that cost each worker a third of a second.
const require = createRequire(import.meta.url);

export const arrow: typeof import('apache-arrow') = require('apache-arrow');
export const parquet: typeof import('parquet-wasm') = require('parquet-wasm');
