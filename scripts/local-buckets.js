// Usage: local-buckets.js MINIO_URL AZURITE_URL
// Makes the buckets and containers that config/local-*.yaml name, waiting for the servers to come up.
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { BlobServiceClient, StorageSharedKeyCredential } from '@azure/storage-blob';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
const [minio, azurite] = process.argv.slice(2);
const TRIES = 60;

const s3 = new S3Client({
  endpoint: minio,
  region: 'us-east-1',
  forcePathStyle: true,
  credentials: { accessKeyId: 'longshore', secretAccessKey: 'longshore-local' },
  maxAttempts: TRIES,
});
const blobs = new BlobServiceClient(
  `${azurite}/longshore`,
  new StorageSharedKeyCredential('longshore', 'bG9uZ3Nob3JlLWxvY2Fs'),
  { retryOptions: { maxTries: TRIES, maxRetryDelayInMs: 1000 } },
);

for (const name of ['landing', 'lake']) {
  await s3.send(new CreateBucketCommand({ Bucket: name })).catch((error) => {
    if (error.name !== 'BucketAlreadyOwnedByYou') throw error;
  });
  await blobs.getContainerClient(name).createIfNotExists();
}
