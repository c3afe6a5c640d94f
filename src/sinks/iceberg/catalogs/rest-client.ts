import { z } from 'zod';
import { clauseOf, codeOf, messageOf } from '../../../errors.js';
import type { Diagnosis } from '../../../storage/remote.js';
import { Remote } from '../../../storage/remote.js';
import { faultOfStatus, isNetworkError } from '../../../storage/retry.js';
import type { StorageSettings } from '../../../storage/settings.js';
import { awaitingAnswer } from '../../../storage/silence.js';
import { isFault, StoreError } from '../../../storage/store.js';
import { jsonText, parseJson } from '../metadata.js';
import type { CatalogOptions } from '../options.js';

/** A token is renewed when this share of its life has passed. */
const RENEW_AT = 0.8;
const USUAL_TOKEN_SECONDS = 3600;

const problem = z.object({
  error: z.union([z.string(), z.object({ message: z.string().optional(), type: z.string().optional() })]).optional(),
  error_description: z.string().optional(),
  message: z.string().optional(),
});
const grant = z.object({ access_token: z.string().regex(/^[!-~]+$/), expires_in: z.coerce.number().optional() });
const texts = z.record(z.string(), z.string()).nullish();
const configuration = z.object({ defaults: texts, overrides: texts });

class Answer extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

function diagnose(cause: unknown): Diagnosis {
  if (cause instanceof Answer) {
    const { status, message } = cause;
    const advice = status === 401 ? '. Check the token, or the client and its secret' : '';
    return {
      fault: status === 409 ? 'changed' : faultOfStatus(status),
      detail: `${message} (HTTP ${status})${advice}`,
      status,
    };
  }
  const inner = cause instanceof Error && cause.cause ? cause.cause : cause;
  return {
    fault: isNetworkError(inner) || codeOf(inner)?.startsWith('UND_ERR') ? 'transient' : 'other',
    detail: messageOf(inner),
  };
}

export interface Call {
  /** It completes "Cannot …". */
  operation: string;
  /** Below the catalog's prefix. */
  path: string;
  /** With a body, it is a POST. */
  body?: object;
  headers?: Record<string, string>;
}

/** Makes requests to a REST catalog, with whatever credentials it takes. It retries none but for a token that has lapsed. */
export class RestClient {
  private readonly remote: Remote;
  private settings: Record<string, string> | undefined;
  private token: { value: string; renewAt: number } | undefined;
  private signer: Promise<Signer> | undefined;

  /** `title` names the table in messages. `aws` has the credentials that sign. */
  constructor(
    private readonly options: CatalogOptions,
    private readonly title: string,
    private readonly aws: StorageSettings,
  ) {
    this.remote = new Remote(diagnose, { ...aws, clientSecret: options.clientSecret, sasToken: options.token });
  }

  /** The catalog's own, from its defaults, the options and its overrides. */
  async configured(): Promise<Record<string, string>> {
    if (this.settings) return this.settings;
    const { uri, warehouse, prefix } = this.options;
    const url = `${uri}/v1/config${warehouse ? `?warehouse=${encodeURIComponent(warehouse)}` : ''}`;
    const reply = await this.send({ operation: 'reach the catalog of' }, url).catch((error) => {
      // It says nothing about the table.
      throw isFault(error, 'missing')
        ? new StoreError('other', 'find', `a catalog at ${uri}`, `${clauseOf(error)}. Check its uri and warehouse.`)
        : error;
    });
    const { data } = configuration.safeParse(reply);
    if (!data)
      throw new StoreError('other', 'find', `a catalog at ${uri}`, 'its answer is not that of one. Check the uri.');
    this.settings = { ...data.defaults, uri: uri ?? '', ...(prefix && { prefix }), ...data.overrides };
    return this.settings;
  }

  async request(call: Call): Promise<unknown> {
    const { uri, prefix } = await this.configured();
    return this.send(call, [uri.replace(/\/+$/, ''), 'v1', prefix || [], call.path].flat().join('/'));
  }

  private send({ operation, body, headers: own }: Omit<Call, 'path'>, url: string): Promise<unknown> {
    const request = { method: body ? 'POST' : 'GET', body: body && jsonText(body) };
    const given = { accept: 'application/json', ...(body && { 'content-type': 'application/json' }), ...own };
    const tryOnce = async (signal: AbortSignal) => {
      const headers = await this.authorized(new URL(url), { ...request, headers: given }, signal);
      return this.fetchJson(url, { ...request, headers, signal });
    };
    const answer = this.remote.call({ operation, location: this.title }, (signal) =>
      tryOnce(signal).catch((error) => {
        if (!(this.token && error instanceof Answer && [401, 419].includes(error.status))) throw error;
        this.token.renewAt = 0;
        return tryOnce(signal);
      }),
    );
    return awaitingAnswer(this.title, answer);
  }

  private async authorized(url: URL, request: Signable, signal: AbortSignal): Promise<Record<string, string>> {
    const { signingName, region, clientSecret, token } = this.options;
    if (signingName) {
      this.signer ??= import('./signer.js').then((it) =>
        it.signerFor(signingName, { ...this.aws, region: region ?? this.aws.region }),
      );
      return (await this.signer)(url, request);
    }
    if (clientSecret && Date.now() >= (this.token?.renewAt ?? 0))
      this.token = await this.freshToken(clientSecret, signal);
    const bearer = this.token?.value ?? token;
    return { ...request.headers, ...(bearer && { authorization: `Bearer ${bearer}` }) };
  }

  private async freshToken(secret: string, signal: AbortSignal) {
    const { uri, oauthUri = `${uri}/v1/oauth/tokens`, clientId, scope = 'catalog' } = this.options;
    const body = new URLSearchParams({
      grant_type: 'client_credentials',
      ...(clientId && { client_id: clientId }),
      client_secret: secret,
      scope,
    });
    const reply = await this.fetchJson(oauthUri, { method: 'POST', body, signal }).catch((error) => {
      if (!(error instanceof Answer) || faultOfStatus(error.status) === 'transient') throw error;
      // Its status is no verdict on the table.
      throw new Error(
        `${oauthUri} gave no token: ${error.message} (HTTP ${error.status}). Check clientId, clientSecret, scope and oauthUri`,
      );
    });
    const { data } = grant.safeParse(reply);
    if (!data) throw new Error(`${oauthUri} gave no token. Check oauthUri`);
    return {
      value: data.access_token,
      renewAt: Date.now() + RENEW_AT * 1000 * (data.expires_in ?? USUAL_TOKEN_SECONDS),
    };
  }

  /** Undefined if the answer is not JSON. A redirect is not followed, as it could take the credentials elsewhere. */
  private async fetchJson(url: string, init: RequestInit): Promise<unknown> {
    const response = await fetch(url, { ...init, redirect: 'manual' });
    const text = await response.text();
    let json: unknown;
    try {
      json = parseJson(text);
    } catch {
      // A proxy's page says no more than its status.
    }
    if (response.ok) return json;
    const { error, error_description: description, message } = problem.safeParse(json).data ?? {};
    const said =
      description ??
      (typeof error === 'object' ? [error.type, error.message].filter(Boolean).join(': ') : error) ??
      message ??
      response.statusText;
    throw new Answer(response.status, this.token ? said.replaceAll(this.token.value, '***') : said);
  }
}

export interface Signable {
  method: string;
  headers: Record<string, string>;
  body: string | undefined;
}

/** Returns all the headers to send. */
export type Signer = (url: URL, request: Signable) => Promise<Record<string, string>>;
