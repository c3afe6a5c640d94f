import { ZSTDDecoder } from 'zstddec/stream';
import { FileError } from '../../errors.js';
import { type Chunks, damaged, joinWithin } from './codec.js';

interface Libzstd {
  memory: WebAssembly.Memory;
  malloc(size: number): number;
  free(pointer: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

// The package's own methods ignore libzstd's error codes and cannot wait for input, so its exports are called directly.
let libzstd: Libzstd;

let loading: Promise<void> | undefined;

/** To be awaited before `zstdBlock`. It is not begun before it is needed, as it takes a twentieth of a second. */
export function loadZstd(): Promise<void> {
  loading ??= new Promise((resolve, reject) => {
    class Loader extends ZSTDDecoder {
      override _init(source: WebAssembly.WebAssemblyInstantiatedSource): void {
        super._init(source);
        libzstd = source.instance.exports as unknown as Libzstd;
        resolve();
      }
    }
    new Loader().init().catch(reject);
  });
  return loading;
}

const BUFFER = 128 << 10;
/** libzstd describes a buffer by three words: address, size and position. */
const DESCRIPTOR = 12;
const WINDOW_TOO_LARGE = -16;

/** Any number of frames, one after another. */
class Frames {
  private readonly context = libzstd.ZSTD_createDCtx();
  private readonly memory = libzstd.malloc(2 * (DESCRIPTOR + BUFFER));
  private isInsideFrame = false;

  *decode(chunk: Uint8Array): Iterable<Uint8Array> {
    const [input, output] = [this.memory, this.memory + DESCRIPTOR + BUFFER];
    // Made anew for each use, as the memory moves when it grows.
    const descriptor = (at: number) => new Uint32Array(libzstd.memory.buffer, at, 3);
    const content = (at: number, length: number) => new Uint8Array(libzstd.memory.buffer, at + DESCRIPTOR, length);
    for (let at = 0; at < chunk.length; at += BUFFER) {
      const piece = chunk.subarray(at, at + BUFFER);
      content(input, piece.length).set(piece);
      descriptor(input).set([input + DESCRIPTOR, piece.length, 0]);
      for (let hasMore = true; hasMore; ) {
        descriptor(output).set([output + DESCRIPTOR, BUFFER, 0]);
        const status = libzstd.ZSTD_decompressStream(this.context, output, input);
        if (status === WINDOW_TOO_LARGE) {
          throw new FileError('Its zstd data needs a window above 128 MiB. Compress it without --long.');
        }
        if (status < 0) throw damaged('zstd', `error ${-status}`);
        this.isInsideFrame = status > 0;
        const written = descriptor(output)[2];
        hasMore = descriptor(input)[2] < piece.length || (written === BUFFER && this.isInsideFrame);
        if (written > 0) yield content(output, written).slice();
      }
    }
  }

  checkEnd(): void {
    if (this.isInsideFrame) throw damaged('zstd', 'it ends inside a frame');
  }

  free(): void {
    libzstd.ZSTD_freeDCtx(this.context);
    libzstd.free(this.memory);
  }
}

export function zstdBlock(block: Uint8Array, maxLength: number): Uint8Array {
  const frames = new Frames();
  try {
    const data = joinWithin(frames.decode(block), maxLength);
    frames.checkEnd();
    return data;
  } finally {
    frames.free();
  }
}

export async function* zstdStream(chunks: Chunks): Chunks {
  await loadZstd();
  const frames = new Frames();
  try {
    for await (const chunk of chunks) yield* frames.decode(chunk);
    frames.checkEnd();
  } finally {
    frames.free();
  }
}
