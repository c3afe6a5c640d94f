import { fromNodeProviderChain } from '@aws-sdk/credential-providers';
import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import { ConfigError } from '../../../errors.js';
import { awsConfig } from '../../../storage/access/aws.js';
import type { StorageSettings } from '../../../storage/settings.js';
import type { Signer } from './rest-client.js';

/** Signs requests with SigV4, for S3 Tables and for Glue's REST endpoint. */
export function signerFor(service: string, settings: StorageSettings): Signer {
  const region = settings.region ?? process.env.AWS_REGION;
  const credentials = awsConfig(settings).credentials ?? fromNodeProviderChain();
  return async ({ protocol, host, hostname, pathname: path, searchParams }, request) => {
    if (!region) throw new ConfigError('catalog.region: signed requests need it.');
    const unsigned = {
      ...request,
      protocol,
      hostname,
      path,
      query: Object.fromEntries(searchParams),
      headers: { ...request.headers, host },
    };
    const { headers } = await new SignatureV4({ service, region, credentials, sha256: Sha256 }).sign(unsigned);
    return headers;
  };
}
