import { basename, join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { asJsonLines, order } from './data.js';
import { compare, measure, measureLoad } from './measure.js';

// Many small objects on MinIO, from the source to a table there, beside a program that only lists and downloads them.

const FILES = 5000;
const ROWS_PER_FILE = 9;
const UPLOADERS = 16;

process.env.AWS_ENDPOINT_URL = process.env.TEST_MINIO;
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
if (!process.env.TEST_MINIO) throw new Error('Run this with npm run bench:s3, which starts MinIO.');
const s3 = new S3Client({ forcePathStyle: true });
for (const Bucket of ['landing', 'lake']) await s3.send(new CreateBucketCommand({ Bucket }));

async function upload(_, lane) {
  for (let file = lane; file < FILES; file += UPLOADERS) {
    const orders = Array.from({ length: ROWS_PER_FILE }, (_, row) => order(file * ROWS_PER_FILE + row));
    await s3.send(new PutObjectCommand({ Bucket: 'landing', Key: `part-${file}.json`, Body: asJsonLines(orders) }));
  }
}
await Promise.all(Array.from({ length: UPLOADERS }, upload));

compare(
  `s3: ${FILES} files of 2 KB`,
  () => measureLoad('s3://landing', FILES * ROWS_PER_FILE, (folder) => `s3://lake/${basename(folder)}`),
  { 'Bare SDK': () => measure(() => [join(import.meta.dirname, 'bare-sdk.js'), 'landing', String(FILES)]) },
  { ratio: 1 / 0.7 },
);
