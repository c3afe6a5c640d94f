import { GoogleAuth, gaxios } from 'google-auth-library';
import { messageOf } from '../../errors.js';
import type { Diagnosis } from '../remote.js';
import { faultOfStatus, isNetworkError } from '../retry.js';
import type { StorageSettings } from '../settings.js';

/** With neither a key nor a file, Google's libraries use Application Default Credentials. */
export function googleCredentials(settings: StorageSettings) {
  const { projectId, keyFile, privateKey } = settings;
  const credentials = privateKey && {
    client_id: settings.client,
    client_email: settings.clientEmail,
    private_key_id: settings.privateKeyId,
    private_key: privateKey.replaceAll('\\n', '\n'), // As pasted from the key's JSON.
  };
  return { projectId, keyFilename: keyFile, credentials: credentials || undefined };
}

interface Auth<Client> {
  fromJSON(json: object): Client;
  cachedCredential: unknown;
}

/** The storage SDK has another version of the auth library, so each has to make its own client for a given token. */
export function useToken<Client extends { setCredentials(it: object): void }>(
  auth: Auth<Client>,
  { accessToken }: StorageSettings,
): void {
  if (accessToken === undefined) return;
  const client = auth.fromJSON({ type: 'authorized_user', client_id: '-', client_secret: '-', refresh_token: '-' });
  client.setCredentials({ access_token: accessToken });
  auth.cachedCredential = client;
}

/** One of Google's JSON APIs. */
export class GoogleApi {
  readonly endpoint: string;
  /** Undefined for an emulator: plain HTTP, and no credentials given. */
  readonly auth?: GoogleAuth;

  constructor(service: 'storage' | 'pubsub', settings: StorageSettings) {
    const [given, emulator] =
      service === 'storage'
        ? [settings.endpoint, process.env.STORAGE_EMULATOR_HOST]
        : [settings.queueEndpoint, process.env.PUBSUB_EMULATOR_HOST];
    const url = given ?? (emulator || `https://${service}.googleapis.com`);
    this.endpoint = (url.includes('://') ? url : `http://${url}`).replace(/(\/storage\/v1)?\/*$/, '');
    if (this.endpoint.startsWith('http:') && !settings.keyFile && !settings.privateKey && !settings.accessToken) return;
    this.auth = new GoogleAuth({
      ...googleCredentials(settings),
      scopes: 'https://www.googleapis.com/auth/cloud-platform',
    });
    useToken(this.auth, settings);
  }

  async request<T>(path: string, options: gaxios.GaxiosOptions & { compress?: boolean }): Promise<T> {
    const headers = gaxios.Gaxios.mergeHeaders(await this.auth?.getRequestHeaders(), options.headers);
    return (await gaxios.request<T>({ ...options, headers, url: this.endpoint + path })).data;
  }
}

/** The SDK throws its own errors, its HTTP clients' errors, and bare error bodies. */
interface GoogleError {
  code?: unknown;
  status?: unknown;
  message?: string;
  type?: string;
  config?: { url?: string | URL };
}

export function diagnoseGoogle(cause: unknown): Diagnosis {
  const error = cause as GoogleError;
  const message = error.message || messageOf(cause);
  const status = [error.status, error.code].find((it): it is number => typeof it === 'number' && it >= 300);
  if (status === undefined) {
    const isCut = /-timeout$|^system$/.test(error.type ?? '') || /^Retry limit|Premature close/.test(message);
    return { fault: isCut || isNetworkError(cause) ? 'transient' : 'other', detail: message };
  }
  const fault = faultOfStatus(status);
  const advice = /requester.pays/i.test(message) ? '. Name the project that pays in userProject, under storage:' : '';
  const detail = `${message} (HTTP ${status})${advice}`;
  // A refused token and a missing bucket say nothing about one object.
  const isOfToken = error.config && !/\/storage\/v1\/|\/v1\/projects\/[^-]/.test(String(error.config.url));
  if (isOfToken || /bucket does not exist/i.test(message)) {
    return { fault: fault === 'transient' ? fault : 'other', detail };
  }
  return { fault, detail, status };
}
