import { createRequire } from 'node:module';
import { type Table, tableFromIPC } from 'apache-arrow';
import type * as ParquetWasm from 'parquet-wasm';
import { messageOf } from '../../../errors.js';
import { Damage } from '../damage.js';

type Library = typeof ParquetWasm;

/** WebAssembly memory never shrinks, so an instance that has grown past this is let go. */
const KEPT_BYTES = 256 << 20;

let instance: Library | undefined;

/** An instance of its own: a bad file can trap it, which must not harm the one that is writing a part. */
function freshInstance(): Library {
  const require = createRequire(import.meta.url);
  const path = require.resolve('parquet-wasm');
  const shared = require.cache[path];
  delete require.cache[path];
  try {
    return require(path);
  } finally {
    if (shared) require.cache[path] = shared;
    else delete require.cache[path];
  }
}

function call(read: (library: Library) => Uint8Array): Table {
  const library = instance ?? freshInstance();
  instance = library;
  try {
    return tableFromIPC(read(library));
  } catch (error) {
    if (!(error instanceof WebAssembly.RuntimeError)) throw new Damage(messageOf(error).replace(/\.$/, ''));
    instance = undefined;
    throw new Damage('the decoder stopped on values that are malformed or too large for memory');
  } finally {
    if (library.wasmMemory().buffer.byteLength > KEPT_BYTES) instance = undefined;
  }
}

export function decodeSchema(file: Buffer): Table['schema'] {
  return call((library) => library.readSchema(file).intoIPCStream()).schema;
}

export function decodeRows(file: Buffer, options: ParquetWasm.ReaderOptions): Table {
  return call((library) => library.readParquet(file, options).intoIPCStream());
}
