import { describe } from 'vitest';
import { crashTests } from '../support/crashes.js';
import { onMinio } from '../support/remote-stream.js';

describe('on MinIO, read back by delta-rs', () => crashTests(onMinio));
