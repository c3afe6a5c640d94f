import { ConfigError } from '../errors.js';
import type { QueueSpec } from '../sources/files/notifications/queues/queue.js';
import { type Cloud, cloudOf, isSftp, type Location } from '../storage/location.js';
import type { Options } from './options.js';

export const QUEUE_OPTIONS = {
  aws: { option: 'queueUrl', kind: 'sqs' },
  azure: { option: 'queueName', kind: 'azure' },
  google: { option: 'subscription', kind: 'pubsub' },
} as const satisfies Record<Cloud, { option: string; kind: QueueSpec['kind'] }>;

/** The queue that announces the source's files, if the stream reads one. */
export function queueOf(
  source: Location,
  { notifications, given, warnings }: Options,
  where: (key: string) => string,
): QueueSpec | undefined {
  const queueOptions = Object.values(QUEUE_OPTIONS).map(({ option }) => option);
  if ('listingBudget' in given && (notifications.useNotifications || !cloudOf(source.url)))
    warnings.push(`${where('listingBudget')} has no effect on a local folder or SFTP, or with useNotifications=true.`);
  if (!notifications.useNotifications) {
    for (const name of [...queueOptions, 'fetchParallelism', 'backfillInterval'].filter((it) => it in given)) {
      warnings.push(`${where(name)} has no effect without useNotifications=true.`);
    }
    return undefined;
  }
  const cloud = cloudOf(source.url);
  if (!cloud)
    throw new ConfigError(
      `${where('useNotifications')}: ${isSftp(source.url) ? 'an SFTP server sends no events' : 'a local folder is watched without it'}.`,
    );
  const { option, kind } = QUEUE_OPTIONS[cloud];
  const stray = queueOptions.find((name) => name !== option && name in given);
  if (stray) throw new ConfigError(`${where(stray)}: the queue of ${source.url} is named with ${option}.`);
  const address = notifications[option];
  return address === undefined ? undefined : { kind, address, settings: source.settings, source: source.url };
}
