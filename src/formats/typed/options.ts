import { choice } from '../../option-values.js';

const rebaseMode = choice('CORRECTED', 'LEGACY', 'EXCEPTION').default('CORRECTED');

export const typedOptions = {
  datetimeRebaseMode: rebaseMode,
  int96RebaseMode: rebaseMode,
};
