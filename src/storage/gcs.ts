import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type Bucket, type FileMetadata, Storage } from '@google-cloud/storage';
import { diagnoseGoogle, GoogleApi, googleCredentials, useToken } from './access/google.js';
import { CloudStore, type Original, rangeHeader, type Send } from './cloud.js';
import type { Location } from './location.js';
import { PATIENCE_MS } from './remote.js';
import type { Body, DeleteOptions, ObjectInfo, Page, PageOptions, ReadOptions } from './store.js';

/** Up to here an upload is one request; a resumable one is two. */
const SINGLE_REQUEST_BYTES = 8 << 20;

export class GcsStore extends CloudStore {
  private readonly api: GoogleApi;
  private readonly files: Bucket;

  constructor(location: Location) {
    super(location, diagnoseGoogle);
    this.api = new GoogleApi('storage', location.settings);
    const storage = new Storage({
      ...googleCredentials(location.settings),
      apiEndpoint: this.api.endpoint,
      useAuthWithCustomEndpoint: this.api.auth !== undefined,
      retryOptions: { autoRetry: false, retryableErrorFn: () => false }, // Retries are decided in retry.ts.
      timeout: PATIENCE_MS,
    });
    useToken(storage.authClient, location.settings);
    // The SDK would take STORAGE_EMULATOR_HOST over a given endpoint, and without this path.
    storage.baseUrl = `${this.api.endpoint}/storage/v1`;
    this.files = storage.bucket(this.bucket, { userProject: location.settings.userProject });
  }

  protected async fetchPage(prefix: string, { token, shallow, after, pageSize }: PageOptions): Promise<Page> {
    const [, , reply] = await this.files.getFiles({
      prefix,
      ...(shallow && { delimiter: '/' }),
      ...(token && { pageToken: token }),
      ...(after && { startOffset: after }),
      ...(pageSize && { maxResults: pageSize }),
      fields: 'items(name,size,updated,generation),prefixes,nextPageToken',
      autoPaginate: false,
    });
    // The SDK passes on a reply that is not JSON, which would look like an empty bucket.
    if (typeof reply !== 'object') throw new Error('the reply is not a listing');
    const page = reply as { items?: FileMetadata[]; prefixes?: string[]; nextPageToken?: string };
    return { objects: (page.items ?? []).map(describe), folders: page.prefixes ?? [], next: page.nextPageToken };
  }

  protected async head(name: string): Promise<ObjectInfo> {
    const [metadata] = await this.files.file(name).getMetadata();
    return describe(metadata);
  }

  /**
   * Not the SDK's `createReadStream`, which takes no condition, cannot be aborted, and when left early closes the
   * connections of all other requests.
   */
  protected download(name: string, options: ReadOptions): Promise<Readable> {
    const range = rangeHeader(options);
    return this.api.request(`/storage/v1${pathOf(this.bucket, name)}`, {
      params: { alt: 'media', ...this.payer, ...pinnedTo(options.version) },
      // Otherwise an object stored with Content-Encoding: gzip comes unpacked, and its size and ranges do not hold.
      headers: { 'accept-encoding': 'gzip', ...(range && { range }) },
      compress: false,
      responseType: 'stream',
      signal: options.signal,
    });
  }

  protected async upload(name: string, body: Body, ifAbsent: boolean): Promise<void> {
    const file = this.files.file(name, { kmsKeyName: this.settings.kmsKeyName });
    if (this.settings.endpoint && this.api.auth) {
      // The SDK leaves the token off a resumable upload to any endpoint but Google's own.
      const token = { Authorization: `Bearer ${await this.api.auth.getAccessToken()}` };
      file.interceptors.push({ request: (it) => ({ uri: '', ...it, headers: { ...it.headers, ...token } }) });
    }
    const upload = file.createWriteStream({
      resumable: !(body instanceof Uint8Array && body.length <= SINGLE_REQUEST_BYTES),
      preconditionOpts: ifAbsent ? { ifGenerationMatch: 0 } : undefined,
      // The server checks. The SDK would check afterwards and delete, taking back a commit that others have seen.
      metadata: body instanceof Uint8Array ? { md5Hash: createHash('md5').update(body).digest('base64') } : {},
      validation: false,
    });
    return pipeline(body instanceof Uint8Array ? [body] : body, upload);
  }

  protected remove(name: string, { version }: DeleteOptions): Promise<unknown> {
    return this.files.file(name).delete(pinnedTo(version));
  }

  /** Between locations or storage classes, the server copies a piece for each request. */
  protected async copy(original: Original, name: string, send: Send): Promise<void> {
    const path = `/storage/v1${pathOf(original.bucket, original.name)}/rewriteTo${pathOf(this.bucket, name)}`;
    const { kmsKeyName } = this.settings;
    const given = {
      ...{ ifSourceGenerationMatch: original.version, ifGenerationMatch: 0, ...this.payer },
      ...(kmsKeyName && { destinationKmsKeyName: kmsKeyName }),
    };
    for (let state: { done?: boolean; rewriteToken?: string } = {}; !state.done; ) {
      const params = { ...given, ...(state.rewriteToken && { rewriteToken: state.rewriteToken }) };
      state = await send(async (signal) => {
        const reply = await this.api.request<typeof state>(path, { method: 'POST', params, data: {}, signal });
        if (!reply.done && !reply.rewriteToken) throw new Error('the reply is not that of a copy');
        return reply;
      });
    }
  }

  protected get service(): string {
    return `gs ${this.api.endpoint}`;
  }

  private get payer(): { userProject?: string } {
    const { userProject } = this.settings;
    return userProject ? { userProject } : {};
  }
}

const pathOf = (bucket: string, name: string) => `/b/${bucket}/o/${encodeURIComponent(name)}`;

function pinnedTo(version: string | undefined) {
  return version ? { ifGenerationMatch: version } : {};
}

function describe({ name = '', size, updated = '', generation }: FileMetadata): ObjectInfo {
  return { key: name, size: Number(size), modified: Date.parse(updated), version: String(generation) };
}
