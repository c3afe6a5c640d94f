import { z } from 'zod';
import type { Declarations, Described } from '../declared-options.js';
import { integer } from '../option-values.js';

/** A setting of a connection. It works in a URL and as an option, and address.ts and libpq.ts read its value. */
export interface Setting extends Described {
  /** Its other spellings in libpq, pgJDBC, Connector/J and MariaDB's connector. */
  aliases?: string[];
  choices?: readonly string[];
}

export const TLS_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'] as const;

/** What MySQL and others call those modes. */
export const OTHER_TLS_MODES: Record<string, string> = {
  disabled: 'disable',
  preferred: 'prefer',
  required: 'require',
  'verify-identity': 'verify-full',
  allow: 'prefer',
  trust: 'require',
};

const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'] as const;
const TRUE_OR_FALSE = ['true', 'false'] as const;

export const ANY_DATABASE = {
  user: { about: 'Names the user to log in as.', aliases: ['username'] },
  password: { about: "Gives the user's password.", default: 'the variable `PGPASSWORD` or `MYSQL_PWD`' },
  sslmode: {
    about:
      "Says whether the connection uses TLS, and how far the server's certificate is checked. MySQL's spellings, " +
      'such as `VERIFY_IDENTITY`, work too.',
    default: '`prefer`',
    aliases: ['ssl-mode'],
    choices: TLS_MODES,
  },
  ssl: {
    about: 'Means `sslmode=verify-full` if it is `true`, and turns TLS off if it is `false`, as in JDBC.',
    choices: TRUE_OR_FALSE,
  },
  useSSL: {
    about: 'Means `sslmode=require` if it is `true`, and turns TLS off if it is `false`, as in JDBC.',
    aliases: ['requireSSL'],
    choices: TRUE_OR_FALSE,
  },
  verifyServerCertificate: { about: 'Means `sslmode=verify-ca` if it is `true`, as in JDBC.', choices: TRUE_OR_FALSE },
  sslrootcert: {
    about:
      'Names a PEM file of certificate authorities, which turns on `verify-ca`. The value `system` trusts the ' +
      'usual authorities, with `verify-full`.',
    aliases: ['ssl-ca', 'sslca', 'serverSslCert'],
  },
  sslcert: { about: 'Names the PEM file of a client certificate.', aliases: ['ssl-cert'] },
  sslkey: { about: "Names the PEM file of the client certificate's key.", aliases: ['ssl-key'] },
  sslpassword: { about: 'Unlocks the key in `sslkey`.' },
  sslcrl: { about: 'Names a PEM file of revocation lists, for `verify-ca` and `verify-full`.', aliases: ['ssl-crl'] },
  ssl_min_protocol_version: {
    about: 'Sets the oldest version of TLS that may be used.',
    default: '`TLSv1.2`',
    choices: TLS_VERSIONS,
  },
  ssl_max_protocol_version: { about: 'Sets the newest version of TLS that may be used.', choices: TLS_VERSIONS },
  application_name: {
    about: 'Sets the name by which the server knows the session.',
    default: '`longshore`',
    aliases: ['ApplicationName'],
  },
  connect_timeout: {
    about: 'Sets how many seconds connecting may take. `0` means no limit.',
    default: '`30`',
    aliases: ['loginTimeout'],
  },
} satisfies Record<string, Setting>;

export const POSTGRES = {
  channel_binding: {
    about: "Ties a SCRAM login to the server's certificate.",
    default: '`disable`',
    aliases: ['channelBinding'],
    choices: ['disable', 'prefer', 'require'] as const,
  },
  currentSchema: { about: "Sets the session's `search_path`." },
  options: { about: 'Gives settings for the session, such as `-c search_path=sales`.' },
  target_session_attrs: {
    about:
      'Says which kind of session is wanted. A session of another kind is an error, because there is no second ' +
      'host to try.',
    default: '`any`',
    choices: ['any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby'] as const,
  },
  passfile: { about: 'Names the password file.', default: '`~/.pgpass`' },
  require_auth: { about: 'Lists the ways in which the server may ask you to log in, such as `scram-sha-256`.' },
  sslnegotiation: {
    about:
      'Says how TLS starts. `direct` starts it without asking the server first, and needs `sslmode=require` or ' +
      'stricter.',
    default: '`postgres`',
    choices: ['postgres', 'direct'] as const,
  },
  sslcertmode: {
    about: 'Says whether a client certificate may be sent.',
    default: '`allow`',
    choices: ['allow', 'disable'] as const,
  },
  keepalives: { about: 'Turns TCP keepalives on or off.', default: '`1`', choices: ['0', '1'] as const },
  keepalives_idle: {
    about: 'Sets how many seconds a connection is idle before a keepalive is sent.',
    default: "the system's",
  },
  fallback_application_name: { about: 'Names the session if `application_name` is not set.' },
} satisfies Record<string, Setting>;

export const MYSQL = {
  allowPublicKeyRetrieval: {
    about:
      "Lets MySQL's default login work without TLS. The password is then encrypted with a key that nothing vouches " +
      'for.',
    default: '`false`',
    choices: TRUE_OR_FALSE,
  },
} satisfies Record<string, Setting>;

/** A source and a sink both have these, as options only. */
export const SESSION = {
  queryTimeout: {
    value: integer(0).default(0),
    about: 'Sets how many seconds each statement may take. `0` means no limit.',
  },
  sessionInitStatement: { value: z.string().optional(), about: 'Gives SQL that runs once on each connection.' },
} satisfies Declarations;
