import { splitBucket } from '../../src/storage/location.js';

// What each cloud sends when `key` is created below a location.

function place({ url }, key) {
  const { bucket, prefix } = splitBucket(url);
  return { bucket, name: prefix + key };
}

export function s3Event(location, key) {
  const { bucket, name } = place(location, key);
  const object = { key: encodeURIComponent(name).replaceAll('%20', '+').replaceAll('%2F', '/') };
  return {
    Records: [
      { eventName: 'ObjectCreated:Put', eventTime: '2001-01-01T00:00:00Z', s3: { bucket: { name: bucket }, object } },
    ],
  };
}

export const snsEvent = (...args) => ({ Type: 'Notification', Message: JSON.stringify(s3Event(...args)) });

export const eventBridgeEvent = (...args) => ({
  'detail-type': 'Object Created',
  detail: s3Event(...args).Records[0].s3,
});

export function eventGridEvent(location, key, type = 'BlobCreated', api = 'FlushWithClose') {
  const { bucket, name } = place(location, key);
  return {
    eventType: `Microsoft.Storage.${type}`,
    subject: `/blobServices/default/containers/${bucket}/blobs/${name}`,
    data: { api },
  };
}

export function cloudEvent(...args) {
  const { eventType: type, ...rest } = eventGridEvent(...args);
  return { specversion: '1.0', type, ...rest };
}

export function gcsAttributes(location, key) {
  const { bucket, name } = place(location, key);
  return { eventType: 'OBJECT_FINALIZE', bucketId: bucket, objectId: name };
}
