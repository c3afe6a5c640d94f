import assert from 'node:assert/strict';
import { GetObjectCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';

// The peer, as a process of its own: lists a bucket and downloads every object, on all of the SDK's 50 sockets.
const [Bucket, expected] = process.argv.slice(2);
const client = new S3Client({ forcePathStyle: true });
const keys = [];
for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket }))
  keys.push(...Contents.map(({ Key }) => Key));
assert.equal(keys.length, Number(expected));

async function download() {
  for (let Key = keys.pop(); Key; Key = keys.pop()) {
    await (await client.send(new GetObjectCommand({ Bucket, Key }))).Body.transformToByteArray();
  }
}
await Promise.all(Array.from({ length: 50 }, download));
