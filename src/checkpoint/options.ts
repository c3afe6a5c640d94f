import { z } from 'zod';
import { type ReaderDeclarations, shapeOf } from '../declared-options.js';
import { integer } from '../option-values.js';

export const RECEIPTS = {
  'receipts.rollUpEvery': {
    value: integer(1).default(200),
    about: 'Sets how many receipts are written between two roll-ups.',
    autoLoader: 'own',
    see: '../design/checkpoint.md#roll-ups-and-pruning',
  },
  'receipts.keep': {
    value: integer(1).default(500),
    about: 'Sets how many rolled-up receipts are kept. Older ones are deleted.',
    autoLoader: 'own',
    see: '../design/checkpoint.md#roll-ups-and-pruning',
  },
} satisfies ReaderDeclarations;

export const receiptOptions = z.object(shapeOf(RECEIPTS));
