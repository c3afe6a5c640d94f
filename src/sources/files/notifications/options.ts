import { z } from 'zod';
import { type ReaderDeclarations, type ReaderOption, shapeOf } from '../../../declared-options.js';
import { flag, integer, interval } from '../../../option-values.js';

const name = z.string().min(1).optional();

export const NOTIFICATIONS = {
  useNotifications: {
    value: flag.default(false),
    about:
      "Learns of new files from the bucket's events. They come from the queue that you name, or by webhook if you " +
      'name none.',
    autoLoader: { differs: 'The stream creates nothing in the cloud. Run `longshore notifications setup` for that.' },
    see: 'notifications.md',
  },
  queueUrl: {
    value: name,
    about: 'Gives the URL of the SQS queue, on AWS.',
    autoLoader: 'same',
    see: 'aws.md#notifications',
  },
  queueName: {
    value: name,
    about: "Names the queue in the source's storage account, on Azure.",
    autoLoader: 'same',
    see: 'azure.md#notifications',
  },
  subscription: {
    value: name,
    about: 'Names the Pub/Sub subscription on Google Cloud, such as `projects/my-project/subscriptions/orders`.',
    autoLoader: 'same',
    see: 'gcp.md#notifications',
  },
  fetchParallelism: {
    value: integer(1).pipe(z.number().max(64)).default(1),
    about: 'Sets how many requests read the queue at once, up to 64.',
    autoLoader: 'same',
  },
  backfillInterval: {
    value: interval.refine((it) => it >= 1000, { error: 'must be at least 1 second' }).prefault('1 hour'),
    about:
      'Sets how often the source is also listed in full, to find files whose events were lost. It is at least 1 ' +
      'second.',
    autoLoader: { differs: 'The default is an hour, rather than never.' },
    see: 'notifications.md#how-events-are-used',
  },
  subscriptionId: {
    value: name,
    about: 'Gives the Azure subscription in which `longshore notifications setup` works.',
    autoLoader: 'same',
  },
  resourceGroup: {
    value: name,
    about: 'Names the Azure resource group of the storage account, for `longshore notifications setup`.',
    autoLoader: 'same',
  },
} satisfies ReaderDeclarations;

export const notificationOptions = z.object(shapeOf(NOTIFICATIONS));

/** It stands for any number of options, which `parseOptions` gathers by their prefix. */
export const RESOURCE_TAG = {
  'resourceTag.KEY': {
    about: 'Puts the tag KEY, with this value, on the resources that `longshore notifications setup` makes.',
    autoLoader: 'same',
  },
} satisfies Record<string, Omit<ReaderOption, 'value'>>;
