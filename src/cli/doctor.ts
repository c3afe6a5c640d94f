import { mapConcurrently } from '../concurrency.js';
import { type Config, readConfig } from '../config/file.js';
import { messageOf } from '../errors.js';
import { withTemporal } from '../executors/temporal/connection.js';
import type { TemporalSpec } from '../executors/temporal/options.js';
import { examine } from '../operations/doctor.js';
import { checkMayListen } from '../server/access.js';
import { openStore } from '../storage/open.js';
import { Exit } from './exit.js';
import { configuredStreams } from './flags.js';
import { print, printTable } from './text.js';

export async function doctor(path: string, flags: { name?: string; json?: boolean }): Promise<number> {
  const { http, temporal } = readConfig(path);
  const hasWebhook = http.token !== undefined;
  const streams = mapConcurrently(await configuredStreams(path, flags), 16, async (spec) => [
    ...spec.warnings.map((detail) => ({
      stream: spec.name,
      place: 'config',
      check: 'options',
      result: 'warning',
      detail,
    })),
    ...(await examine(spec, openStore, hasWebhook)).map((check) => ({ stream: spec.name, ...check })),
  ]);
  const checks = (
    await Promise.all([streams.then((all) => all.flat()), examineHttp(http), temporal ? examineExecutor(temporal) : []])
  ).flat();
  const ok = checks.every(({ result }) => result !== 'failed');
  if (flags.json) await print(`${JSON.stringify({ ok, checks })}\n`);
  else await printTable(['stream', 'place', 'check', 'result', 'detail'], checks.map(Object.values));
  return ok ? Exit.done : Exit.failure;
}

function examineHttp(http: Config['http']) {
  try {
    checkMayListen(http);
    return [];
  } catch (error) {
    return [{ stream: '*', place: 'http', check: 'listen', result: 'failed', detail: messageOf(error) }];
  }
}

async function examineExecutor(temporal: TemporalSpec) {
  const outcome = await withTemporal(import('../executors/temporal/examine.js'))
    .then((it) => it.examineTemporal(temporal))
    .catch((error) => ({ result: 'failed', detail: messageOf(error) }));
  return [{ stream: '*', place: 'temporal', check: 'workers', ...outcome }];
}
