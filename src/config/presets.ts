import { z } from 'zod';
import { type ReaderDeclarations, shapeOf } from '../declared-options.js';
import { choice } from '../option-values.js';

export interface Preset {
  about: string;
  /** Matches the start of such a file's text. */
  recognisedBy: RegExp;
  /** Ordinary options, as a user would write them. */
  options: Record<string, string>;
}

/** `columns` are all of a log's fields in their order, with a type after those that are no strings. */
function positional(columns: string, minLogFields: number): Preset['options'] {
  const all = columns.split(',').map((it) => it.trim().split(' '));
  return {
    format: 'log',
    logFields: all.map(([name]) => name).join(', '),
    minLogFields: String(minLogFields),
    schemaHints: all.map(([name, type = 'STRING']) => `${name} ${type}`).join(', '),
  };
}

// AWS adds fields at the end of a line from time to time. `minLogFields` is the number that its oldest logs have.

export const PRESETS = {
  alb: {
    about: 'The access logs of an AWS Application Load Balancer',
    recognisedBy: /^(https?|h2|grpcs?|wss?) \d{4}-\S+Z app\//,
    options: {
      ...positional(
        `type, time TIMESTAMP, elb, client, target, request_processing_time DOUBLE, target_processing_time DOUBLE,
         response_processing_time DOUBLE, elb_status_code INT, target_status_code INT, received_bytes BIGINT,
         sent_bytes BIGINT, request, user_agent, ssl_cipher, ssl_protocol, target_group_arn, trace_id, domain_name,
         chosen_cert_arn, matched_rule_priority INT, request_creation_time TIMESTAMP, actions_executed, redirect_url,
         error_reason, target_port_list, target_status_code_list, classification, classification_reason, conn_trace_id,
         transformed_host, transformed_uri, request_transform_status, ip_address`,
        18,
      ),
      escape: '\\',
      excludeFiles: '{ELB*TestFile,conn_log*,health_check_log*,*_net.*}',
    },
  },
  cloudfront: {
    about: 'The standard access logs of Amazon CloudFront',
    recognisedBy: /^#Fields:.* x-edge-/m,
    options: {
      format: 'log',
      schemaHints:
        'date DATE, sc_bytes BIGINT, sc_status INT, cs_bytes BIGINT, time_taken DOUBLE, fle_encrypted_fields INT, ' +
        'c_port INT, time_to_first_byte DOUBLE, sc_content_len BIGINT, sc_range_start BIGINT, sc_range_end BIGINT',
    },
  },
  cloudtrail: {
    about: 'The log files of AWS CloudTrail, without its digests',
    recognisedBy: /^\s*\{\s*"Records"\s*:.*"eventSource"\s*:\s*"[\w.-]+\.amazonaws\.com"/s,
    options: {
      format: 'json',
      recordsPath: 'Records',
      excludeFiles: '*_CloudTrail-Digest_*',
      inferColumnTypes: 'true',
      // Each API has its own fields in the last four, and thousands of columns would serve nobody.
      schemaHints:
        'eventTime TIMESTAMP, userIdentity.sessionContext.attributes.creationDate TIMESTAMP, requestParameters STRING, ' +
        'responseElements STRING, additionalEventData STRING, serviceEventDetails STRING',
    },
  },
  cloudwatch: {
    about: 'CloudWatch Logs, as a subscription delivers them through Amazon Data Firehose',
    recognisedBy: /^\s*\{\s*"messageType"\s*:\s*"(DATA|CONTROL)_MESSAGE"/,
    options: {
      format: 'json',
      recordsPath: 'logEvents',
      inferColumnTypes: 'true',
      timestampFormat: 'epochMillis',
      schemaHints: 'id STRING, timestamp TIMESTAMP, message STRING',
    },
  },
  's3-access': {
    about: 'The server access logs of Amazon S3',
    recognisedBy: /^\S+ \S+ \[\d\d\/\w{3}\/\d{4}(:\d\d){3} [+-]\d{4}\] \S+ \S+ \S+ [A-Z\d]+\.[A-Z]/,
    options: {
      ...positional(
        `bucket_owner, bucket, time TIMESTAMP, remote_ip, requester, request_id, operation, key, request_uri,
         http_status INT, error_code, bytes_sent BIGINT, object_size BIGINT, total_time BIGINT, turn_around_time BIGINT,
         referer, user_agent, version_id, host_id, signature_version, cipher_suite, authentication_type, host_header,
         tls_version, access_point_arn, acl_required, source_region`,
        18,
      ),
      timestampFormat: 'dd/MMM/yyyy:HH:mm:ss Z',
    },
  },
  'vpc-flow': {
    about: 'Amazon VPC flow logs as text, with the default fields or your own',
    recognisedBy: /^[a-z\d -]*\b(srcaddr|interface-id|log-status)\b[a-z\d -]*\r?\n/,
    options: {
      format: 'log',
      inferColumnTypes: 'true',
      timestampFormat: 'epochSeconds',
      schemaHints:
        'version INT, account_id STRING, srcport INT, dstport INT, protocol INT, packets BIGINT, bytes BIGINT, ' +
        'start TIMESTAMP, end TIMESTAMP',
    },
  },
} satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;

export const PRESET_NAMES = Object.keys(PRESETS) as PresetName[];

export const PRESET = {
  preset: {
    value: choice(...PRESET_NAMES).optional(),
    about:
      'Applies a named set of options for a well-known feed. Your own options go on top of it, and hints are ' +
      'joined column by column. `longshore presets` prints the sets.',
    autoLoader: 'own',
    see: 'presets.md',
  },
} satisfies ReaderDeclarations;

export const presetOptions = z.object(shapeOf(PRESET));
