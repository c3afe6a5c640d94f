import { Readable } from 'node:stream';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { codeOf, messageOf } from '../errors.js';
import { type Location, splitBucket } from './location.js';
import { faultOfStatus, isNetworkError, retrying } from './retry.js';
import type { StorageSettings } from './settings.js';
import {
  type ObjectInfo,
  type ObjectStore,
  type ReadOptions,
  StoreError,
  type StoreFault,
  type StoreOperation,
} from './store.js';

export class S3Store implements ObjectStore {
  readonly url: string;
  private readonly bucket: string;
  private readonly prefix: string;
  private readonly client: S3Client;

  constructor({ url, settings }: Location) {
    this.url = url;
    ({ bucket: this.bucket, prefix: this.prefix } = splitBucket(url));
    this.client = connect(settings);
  }

  async *list(prefix: string): AsyncIterable<ObjectInfo[]> {
    let token: string | undefined;
    do {
      const request = { Bucket: this.bucket, Prefix: this.prefix + prefix, ContinuationToken: token };
      // XML cannot carry every character that a key can.
      const command = new ListObjectsV2Command({ ...request, EncodingType: 'url' });
      const page = await retrying(() => this.call('list', prefix, this.client.send(command)));
      const decode = (key: string) => (page.EncodingType ? decodeURIComponent(key.replaceAll('+', ' ')) : key);
      yield (page.Contents ?? []).map(({ Key = '', Size, LastModified, ETag }) =>
        describe(decode(Key).slice(this.prefix.length), Size, LastModified, ETag),
      );
      token = page.NextContinuationToken;
    } while (token);
  }

  async stat(key: string): Promise<ObjectInfo | undefined> {
    try {
      const head = await this.client.send(new HeadObjectCommand(this.address(key)));
      return describe(key, head.ContentLength, head.LastModified, head.ETag);
    } catch (cause) {
      if (faultOf(cause) === 'missing') return undefined;
      throw this.error('stat', key, cause);
    }
  }

  async *read(key: string, { version, start = 0, end }: ReadOptions = {}): AsyncIterable<Uint8Array> {
    const Range = start > 0 || end !== undefined ? `bytes=${start}-${end === undefined ? '' : end - 1}` : undefined;
    try {
      const command = new GetObjectCommand({ ...this.address(key), Range, IfMatch: version && `"${version}"` });
      yield* (await this.client.send(command)).Body as Readable;
    } catch (cause) {
      throw this.error('read', key, cause);
    }
  }

  async write(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    if (body instanceof Uint8Array) {
      await this.call('write', key, this.client.send(new PutObjectCommand({ ...this.address(key), Body: body })));
      return;
    }
    const { Upload } = await import('@aws-sdk/lib-storage');
    const params = { ...this.address(key), Body: Readable.from(body) };
    await this.call('write', key, new Upload({ client: this.client, params }).done());
  }

  async create(key: string, body: Uint8Array): Promise<'created' | 'exists'> {
    try {
      await this.client.send(new PutObjectCommand({ ...this.address(key), Body: body, IfNoneMatch: '*' }));
      return 'created';
    } catch (cause) {
      if (faultOf(cause) === 'changed') return 'exists';
      throw this.error('create', key, cause);
    }
  }

  async delete(key: string): Promise<void> {
    await this.call('delete', key, this.client.send(new DeleteObjectCommand(this.address(key))));
  }

  private address(key: string) {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  private call<T>(operation: StoreOperation, key: string, request: Promise<T>): Promise<T> {
    return request.catch((cause) => {
      throw this.error(operation, key, cause);
    });
  }

  private error(operation: StoreOperation, key: string, cause: unknown): StoreError {
    const detail =
      cause instanceof S3ServiceException
        ? `${cause.message} (${cause.name}, HTTP ${cause.$metadata.httpStatusCode})`
        : messageOf(cause);
    return new StoreError(faultOf(cause), operation, this.url + key, detail);
  }
}

function connect(settings: StorageSettings): S3Client {
  const { accessKeyId, secretAccessKey, sessionToken } = settings;
  const endpoint = settings.endpoint ?? process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL;
  // Its notice about future Node versions would be the one line on stderr that is not a log record.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  // With none configured any region will do, as S3 redirects to the bucket's own.
  const region = new S3Client({ region: settings.region }).config.region().catch(() => 'us-east-1');
  return new S3Client({
    endpoint,
    region: () => region,
    followRegionRedirects: true,
    forcePathStyle: settings.forcePathStyle ?? endpoint !== undefined,
    credentials: accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined,
    maxAttempts: 1, // Retries are decided in retry.ts, alike for every store.
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
  });
}

function describe(key: string, size = 0, modified?: Date, etag = ''): ObjectInfo {
  return { key, size, modified: modified?.getTime() ?? 0, version: etag.replaceAll('"', '') };
}

/** Where the status alone would mislead. Bad credentials and a missing bucket say nothing about one object. */
const FAULTS_BY_NAME: Record<string, StoreFault> = {
  NoSuchBucket: 'other',
  InvalidAccessKeyId: 'other',
  SignatureDoesNotMatch: 'other',
  RequestTimeTooSkewed: 'transient',
  RequestTimeout: 'transient',
  ExpiredToken: 'transient',
  ConditionalRequestConflict: 'transient',
  'KMS.DisabledException': 'denied',
  'KMS.KMSInvalidStateException': 'denied',
  'KMS.NotFoundException': 'denied',
};

function faultOf(cause: unknown): StoreFault {
  if (cause instanceof S3ServiceException) {
    return FAULTS_BY_NAME[cause.name] ?? faultOfStatus(cause.$metadata.httpStatusCode);
  }
  // A proxy's error page fails in the SDK's XML parser, with the status attached.
  const status = (cause as Partial<S3ServiceException>).$metadata?.httpStatusCode;
  if (status !== undefined && !codeOf(cause)) return faultOfStatus(status) === 'transient' ? 'transient' : 'other';
  return isNetworkError(cause) ? 'transient' : 'other';
}
