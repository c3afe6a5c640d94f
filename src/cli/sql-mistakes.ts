import { Mistakes } from '../config/mistakes.js';
import { type Plan, specsOf } from '../config/template.js';
import { ConfigError } from '../errors.js';
import type { StreamSpec } from '../stream/spec.js';
import { programsOf } from '../stream/stream.js';

/** SQL is parsed only when its stream starts, which the other mistakes would have put off to another run. */
export async function withSqlMistakes(error: ConfigError): Promise<ConfigError> {
  if (!(error instanceof Mistakes) || !error.rest) return error;
  const rest: Plan | StreamSpec = error.rest;
  const messages = new Set(error.messages);
  for (const spec of 'streams' in rest ? specsOf(rest) : [rest]) {
    await programsOf(spec).catch((fault) => fault instanceof ConfigError && messages.add(fault.message));
  }
  return new Mistakes([...messages]);
}
