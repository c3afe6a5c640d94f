import { QUEUE_OPTIONS } from '../config/notifications.js';
import { commonFolder, STAND_IN, specsOf } from '../config/template.js';
import { ConfigError } from '../errors.js';
import { cleanupOptions } from '../sources/files/clean-source.js';
import { notificationOptions } from '../sources/files/notifications/options.js';
import { leastPolicy } from '../sources/files/notifications/provision/policy.js';
import { setUpNotifications, tearDownNotifications } from '../sources/files/notifications/provision/provision.js';
import type { FolderSpec } from '../sources/files/options.js';
import { isLocal, isSftp } from '../storage/location.js';
import type { SourceSpec, StreamSpec } from '../stream/spec.js';
import { foldersOf } from '../stream/spec.js';
import { configOf } from './flags.js';
import { print, printable } from './text.js';

interface ProvisionFlags {
  name?: string;
  json?: boolean;
  dryRun?: boolean;
  printPolicy?: boolean;
}

export async function provision(action: 'setup' | 'teardown', path: string, flags: ProvisionFlags): Promise<void> {
  const config = await configOf(path, flags);
  // A template's tables share one queue.
  const all = specsOf(config);
  const streams = all.filter(({ name }) => (flags.name ?? name) === name).flatMap(targetsOf);
  if (streams.length === 0) throw new ConfigError(`--name: ${path} has no stream "${flags.name}".`);
  if (flags.printPolicy) return print(`${JSON.stringify(streams.map(policiesOf), null, 2).replace(STAND_IN, '*')}\n`);

  // A stream that lists on purpose gets no queue that nothing reads, unless it is named or alone.
  const inCloud = streams.filter(({ source }) => !isLocal(source.url) && !isSftp(source.url));
  const chosen =
    streams.length === 1 ? streams : inCloud.filter((it) => action === 'teardown' || it.notifications.useNotifications);
  if (chosen.length === 0)
    throw new ConfigError(`${path}: no stream in a cloud has useNotifications. Set it, or pick one with --name.`);

  const results = [];
  for (const { name: stream, source, resourceTags: tags, notifications } of chosen) {
    const target = {
      stream,
      source,
      tags,
      subscriptionId: notifications.subscriptionId,
      resourceGroup: notifications.resourceGroup,
    };
    const { steps, queue } =
      action === 'setup'
        ? await setUpNotifications(target, flags)
        : { ...(await tearDownNotifications(target, flags)), queue: undefined };
    const option = Object.values(QUEUE_OPTIONS).find(({ kind }) => kind === queue?.kind)?.option;
    const options = option && queue && { useNotifications: true, [option]: queue.address };
    results.push({ stream, dryRun: flags.dryRun === true, steps, options });
    if (flags.json) continue;
    const lines = [
      `${stream}${flags.dryRun ? ' (dry run: nothing is changed)' : ''}`,
      ...steps.map((step) => `  ${step.action.padEnd(6)} ${step.resource}`),
      ...(options
        ? [
            "  The stream's options:",
            ...Object.entries(options).map(([key, value]) => `    cloudFiles.${key}: ${value}`),
          ]
        : []),
    ];
    await print(`${lines.map(printable).join('\n')}\n`);
  }
  if (flags.json) await print(`${JSON.stringify(results)}\n`);
}

/** A queue is for one folder. Those of a stream's further sources are named for them. */
function targetsOf(spec: StreamSpec) {
  const folders = foldersOf(spec);
  const nameOf = (own: SourceSpec) => (own === spec.sources[0] ? spec.name : `${spec.name}-${own.name}`);
  return (folders.length > 0 ? folders : spec.sources).map((own) => ({ ...FOLDER, ...own, name: nameOf(own), spec }));
}

/** What a database has in place of a folder's options. */
const FOLDER: Pick<FolderSpec, 'notifications' | 'cleanup' | 'resourceTags' | 'queue' | 'archive' | 'badRecords'> = {
  notifications: notificationOptions.parse({}),
  cleanup: cleanupOptions.parse({}),
  resourceTags: {},
};

function policiesOf({ spec, ...own }: ReturnType<typeof targetsOf>[number]) {
  const usage = {
    stream: own.name,
    source: own.source,
    outputs: [
      ...spec.sinks.map(({ folder, table }) => folder ?? table),
      spec.checkpoint,
      own.archive,
      own.badRecords,
    ].flatMap((location) => (location ? commonFolder(location) : [])),
    glue: spec.sinks.find(({ glue }) => glue)?.glue,
    cleansSource: own.cleanup.cleanSource !== 'OFF',
    queue: own.queue?.address ?? (own.notifications.useNotifications || undefined),
  };
  return { stream: own.name, setup: leastPolicy('setup', usage), load: leastPolicy('load', usage) };
}
