import type { Reader } from '../read.js';
import type { TypedFormat } from './extensions.js';

export const TYPED_READERS: Record<TypedFormat, Reader> = {};
