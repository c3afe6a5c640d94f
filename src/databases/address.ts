import { resolve } from 'node:path';
import type { SecureVersion } from 'node:tls';
import { ConfigError } from '../errors.js';
import { GivenSettings, LIMITED, type PostgresSettings, postgresSettings, VARIABLES } from './libpq.js';
import { DIALECTS, type DialectName } from './registry.js';
import { ANY_DATABASE, MYSQL, OTHER_TLS_MODES, POSTGRES, type Setting, TLS_MODES } from './settings.js';

/** How to reach a database, as plain data. Only `url` may be shown or stored. */
export interface Address {
  dialect: DialectName;
  url: string;
  host: string;
  port: number;
  database: string;
  user?: string;
  password?: string;
  schema?: string;
  applicationName: string;
  /** The certificates, the key and the revocation list are paths. */
  tls: {
    mode: (typeof TLS_MODES)[number];
    ca?: string;
    cert?: string;
    key?: string;
    crl?: string;
    passphrase?: string;
    minVersion?: SecureVersion;
    maxVersion?: SecureVersion;
  };
  postgres: PostgresSettings;
  /** Whether MySQL may be asked, without TLS, for the key that a password is encrypted with. */
  allowPublicKeyRetrieval: boolean;
  /** In seconds. 0 is no limit. */
  connectTimeout: number;
  queryTimeout: number;
  sessionInitStatement?: string;
}

const OTHER_DATABASES: Record<string, string> = {
  oracle: 'Oracle',
  db2: 'DB2',
  sqlserver: 'SQL Server',
  mssql: 'SQL Server',
  jtds: 'SQL Server',
};
const SCHEME = /^(jdbc:)?([a-z][a-z0-9]*):(\/\/)?/i;
const PLACE = /^(?:(.*)@)?([^/:@[\]]*|\[[\da-f:.]+\])(?::(\d{1,5}))?(?:\/([^/?#@;=]*))?(?:#[^@]*)?$/is;
const HOST = /^([\w.-]+|[\da-f.]*:[\da-f:.]+)$/i;

const spellingsOf = (settings: Record<string, Setting>) =>
  Object.entries(settings).map(([name, { aliases = [] }]) => [name, ...aliases]);

/** Each setting's spellings, of which the first is its name here. */
const SETTINGS: Record<DialectName, string[][]> = {
  postgresql: spellingsOf({ ...ANY_DATABASE, ...POSTGRES }),
  mysql: spellingsOf({ ...ANY_DATABASE, ...MYSQL }),
};
const LIBPQ_URL_ONLY = ['host', 'port', 'dbname', 'requiressl', ...LIMITED].map((name) => [name]);
const TLS_SWITCHES = ['sslmode', 'ssl', 'useSSL', 'verifyServerCertificate', 'requiressl'];
/** These tune a Java driver, or choose what is fixed here: UTF-8, UTC, streaming and batching. */
export const NEEDLESS =
  `driver connectionProvider rewriteBatchedStatements reWriteBatchedInserts useCursorFetch useUnicode characterEncoding
  serverTimezone zeroDateTimeBehavior autoReconnect stringtype tcpKeepAlive`.split(/\s+/);
export const KERBEROS = [
  'keytab',
  'principal',
  'refreshKrb5Config',
  'kerberosServerName',
  'jaasApplicationName',
  'gsslib',
];

export const ADDRESS_OPTIONS = [...new Set(Object.values(SETTINGS).flat(2)), ...NEEDLESS, ...KERBEROS];
export const SECRET_OPTIONS = ['password', 'sslpassword', 'options', 'sessionInitStatement'];

const isAmong = (names: string[], key: string) => names.some((name) => name.toLowerCase() === key.toLowerCase());
const dialectOf = (scheme: string) =>
  (Object.keys(DIALECTS) as DialectName[]).find((name) => isAmong(DIALECTS[name].schemes, scheme));

export function isDatabaseUrl(text: string): boolean {
  const [, jdbc, scheme, slashes] = SCHEME.exec(text) ?? [];
  return Boolean(jdbc || (slashes && (dialectOf(scheme) || isAmong(Object.keys(OTHER_DATABASES), scheme))));
}

/** `options` win over the URL, and the URL over libpq's variables. No message repeats a value, which may be a secret. */
export function parseAddress(
  text: string,
  options: [string, string][],
  baseDir: string,
  warn: (message: string) => void,
): Omit<Address, 'queryTimeout'> {
  const [start = '', , scheme = ''] = SCHEME.exec(text) ?? [];
  const dialect = dialectOf(scheme);
  if (!dialect) {
    const name = OTHER_DATABASES[scheme.toLowerCase()] ?? (isDatabaseUrl(text) ? scheme : 'This kind of URL');
    throw new ConfigError(`${name} is not supported. Use a URL of PostgreSQL, MySQL or MariaDB`);
  }
  const [place, ...query] = text.slice(start.length).split('?');
  const form = `write it as ${dialect}://[user[:password]@]host[:port]/database, with any ? in a password as %3F`;
  const [isPlace, login, ...parts] = PLACE.exec(place) ?? [];
  if (!isPlace && place !== '') throw new ConfigError(`${form}. It names one host`);
  const [user, ...password] = login?.split(':') ?? [];
  const given = new GivenSettings();
  const inPlace = { user, password: password.join(':'), host: parts[0], port: parts[1], dbname: parts[2] };
  for (const [name, value] of Object.entries(inPlace)) if (value) given.set(name, decoded(value));
  // Without a login, an @ among the parameters may end a password that holds a ?.
  const mayBeSecret = login === undefined && query.join('').includes('@');
  if (mayBeSecret && parts[1] && !parts[2]) throw new ConfigError(form);
  readParameters(given, query.join('?'), options, { dialect, mayBeSecret, warn });
  if (dialect === 'postgresql') readVariables(given);

  const host = given.get('host')?.replace(/^\[|\]$/g, '');
  const port = given.get('port') || String(DIALECTS[dialect].port);
  const database = given.get('dbname');
  if (!host || !database) throw new ConfigError(form);
  if (!HOST.test(host))
    throw new ConfigError(`${given.label('host')} must be one name or address. Sockets and lists are not supported`);
  if (!/^\d+$/.test(port) || Number(port) > 65535)
    throw new ConfigError(`${given.label('port')} must be one number, up to 65535`);
  // The URL identifies the table in receipts, so it keeps the user's spelling of the database.
  const spelling = database === decoded(parts[2] ?? '') ? parts[2] : encodeURIComponent(database);
  const pathOf = (name: string) => {
    const path = given.get(name);
    if (!path || path === 'system') return undefined;
    return given.label(name) === VARIABLES[name] ? resolve(path) : resolve(baseDir, path);
  };
  const mode = tlsMode(given);
  const sendsCertificate = given.choice('sslcertmode', POSTGRES.sslcertmode.choices) !== 'disable';
  return {
    dialect,
    url: `${dialect}://${(host.includes(':') ? `[${host}]` : host).toLowerCase()}:${port}/${spelling}`,
    host,
    port: Number(port),
    database,
    user: given.get('user'),
    password: given.get('password'),
    schema: given.get('currentSchema'),
    applicationName: given.get('application_name') ?? given.get('fallback_application_name') ?? 'longshore',
    tls: {
      mode,
      ca: pathOf('sslrootcert'),
      crl: pathOf('sslcrl'),
      ...(sendsCertificate && { cert: pathOf('sslcert'), key: pathOf('sslkey'), passphrase: given.get('sslpassword') }),
      minVersion: given.choice('ssl_min_protocol_version', ANY_DATABASE.ssl_min_protocol_version.choices),
      maxVersion: given.choice('ssl_max_protocol_version', ANY_DATABASE.ssl_max_protocol_version.choices),
    },
    postgres: { ...postgresSettings(given, mode), passfile: pathOf('passfile') },
    allowPublicKeyRetrieval: given.choice('allowPublicKeyRetrieval', MYSQL.allowPublicKeyRetrieval.choices) === 'true',
    connectTimeout: given.seconds('connect_timeout') ?? 30,
  };
}

function readParameters(
  given: GivenSettings,
  query: string,
  options: [string, string][],
  { dialect, mayBeSecret, warn }: { dialect: DialectName; mayBeSecret: boolean; warn(message: string): void },
): void {
  const known = [...SETTINGS[dialect], ...(dialect === 'postgresql' ? LIBPQ_URL_ONLY : [])];
  const inUrl = query.split('&').flatMap((it) => (it ? [it.split('=').map(decoded)] : []));
  for (const [index, [key, ...value]] of [...inUrl, ...options].entries()) {
    const [name] = known.find((spellings) => isAmong(spellings, key)) ?? [];
    if (name) given.set(name, value.join('='), key);
    else if (isAmong(NEEDLESS, key)) warn(`${key} has no effect. It is a setting of a Java driver.`);
    else if (isAmong(KERBEROS, key)) {
      throw new ConfigError(`Kerberos (${key}) is not supported. Use a password or a client certificate`);
    } else if (isAmong([...ADDRESS_OPTIONS, ...LIBPQ_URL_ONLY.flat()], key)) {
      throw new ConfigError(`${key} is for ${dialect === 'postgresql' ? 'MySQL' : 'PostgreSQL'}. Leave it out`);
    } else {
      // After a secret, it may be the rest of one that holds an &.
      const isHidden = mayBeSecret || inUrl.slice(0, index).some(([earlier]) => /password|secret/i.test(earlier));
      const which = isHidden ? `its parameter number ${index + 1}` : `the parameter ${key}`;
      throw new ConfigError(`${which} is not known. These are: ${SETTINGS[dialect].flat().join(', ')}`);
    }
  }
}

function readVariables(given: GivenSettings): void {
  const choosesTls = TLS_SWITCHES.some((name) => given.get(name) !== undefined);
  for (const [name, variable] of Object.entries(VARIABLES)) {
    const value = process.env[variable];
    const isSettled = given.get(name) !== undefined || (choosesTls && TLS_SWITCHES.includes(name));
    if (value && !isSettled) given.set(name, value, variable);
  }
}

function tlsMode(given: GivenSettings): Address['tls']['mode'] {
  const [ssl, useSsl, verifies] = ['ssl', 'useSSL', 'verifyServerCertificate'].map((name) => {
    const text = given.get(name);
    if (text === undefined || /^(true|false|)$/i.test(text)) return text && text.toLowerCase() === 'true';
    throw new ConfigError(`${given.label(name)} is true or false`);
  });
  const ca = given.get('sslrootcert');
  let implied = ca || useSsl || given.choice('requiressl', ['0', '1']) === '1' ? 'require' : 'prefer';
  if (verifies) implied = 'verify-ca';
  if (ssl || ssl === '' || ca === 'system') implied = 'verify-full';
  if (ssl === false || useSsl === false) implied = 'disable';
  const spelt = (given.get('sslmode') ?? implied).toLowerCase().replace('_', '-');
  const wanted = OTHER_TLS_MODES[spelt] ?? spelt;
  const mode = TLS_MODES.find((it) => it === wanted);
  if (!mode) throw new ConfigError(`${given.label('sslmode')} must be one of ${TLS_MODES.join(', ')}`);
  if (ca === 'system' && mode !== 'verify-full')
    throw new ConfigError(
      `${given.label('sslrootcert')}=system needs sslmode=verify-full, as anyone can get such a certificate`,
    );
  // As in libpq, naming a certificate authority asks for it to be used.
  return mode === 'require' && ca ? 'verify-ca' : mode;
}

/** A % that starts no escape stands for itself. */
function decoded(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}

/** `table` or `schema.table`, each bare or quoted. Undefined for anything else, such as a subquery. */
export function parseTableName(text: string, dialect: DialectName): string[] | undefined {
  const part = '([\\p{L}\\p{N}_$]+|"(?:[^"]|"")+"|`(?:[^`]|``)+`)';
  const parts = new RegExp(`^(?:${part}\\.)?${part}$`, 'u').exec(text.trim())?.slice(1).filter(Boolean);
  return parts?.map((it) => {
    if (/^["`]/.test(it)) return it.slice(1, -1).replaceAll(it[0] + it[0], it[0]);
    return DIALECTS[dialect].foldsNames ? it.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : it;
  });
}
