import { ConfigError } from '../errors.js';
import { POSTGRES } from './settings.js';

/** libpq's parameters that have a variable, which stands in where neither the URL nor an option sets them. */
export const VARIABLES: Record<string, string> = {
  host: 'PGHOST',
  hostaddr: 'PGHOSTADDR',
  port: 'PGPORT',
  dbname: 'PGDATABASE',
  user: 'PGUSER',
  password: 'PGPASSWORD',
  passfile: 'PGPASSFILE',
  require_auth: 'PGREQUIREAUTH',
  channel_binding: 'PGCHANNELBINDING',
  service: 'PGSERVICE',
  options: 'PGOPTIONS',
  application_name: 'PGAPPNAME',
  sslmode: 'PGSSLMODE',
  requiressl: 'PGREQUIRESSL',
  sslnegotiation: 'PGSSLNEGOTIATION',
  sslcompression: 'PGSSLCOMPRESSION',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslcertmode: 'PGSSLCERTMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcrl: 'PGSSLCRL',
  sslcrldir: 'PGSSLCRLDIR',
  sslsni: 'PGSSLSNI',
  requirepeer: 'PGREQUIREPEER',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
  ssl_max_protocol_version: 'PGSSLMAXPROTOCOLVERSION',
  min_protocol_version: 'PGMINPROTOCOLVERSION',
  max_protocol_version: 'PGMAXPROTOCOLVERSION',
  gssencmode: 'PGGSSENCMODE',
  krbsrvname: 'PGKRBSRVNAME',
  gsslib: 'PGGSSLIB',
  gssdelegation: 'PGGSSDELEGATION',
  connect_timeout: 'PGCONNECT_TIMEOUT',
  client_encoding: 'PGCLIENTENCODING',
  target_session_attrs: 'PGTARGETSESSIONATTRS',
  load_balance_hosts: 'PGLOADBALANCEHOSTS',
  datestyle: 'PGDATESTYLE',
  timezone: 'PGTZ',
  geqo: 'PGGEQO',
  // Only the driver has this one.
  replication: 'PGREPLICATION',
};

const NO_KERBEROS = 'Kerberos is not available, so use a password or a client certificate';
const NO_LOGIN = 'Use a password or a client certificate';
const NO_TUNING = 'Only keepalives and keepalives_idle can be set';

/** Parameters that are refused, with the advice to give, unless their value asks for what happens anyway. */
export const LIMITS: Record<string, [advice: string, allowed?: RegExp]> = {
  hostaddr: ['Give the address as the host'],
  service: ["Write the service's settings in the URL"],
  sslcompression: ['TLS is never compressed', /^0$/],
  sslcrldir: ['Join the lists in one file, and name it with sslcrl'],
  sslsni: ["The host's name is always sent", /^1$/],
  sslkeylogfile: ["Use Node's --tls-keylog"],
  requirepeer: ['Connections are by TCP, so use sslmode=verify-full'],
  min_protocol_version: ['The protocol is 3.0', /^3\.0$/],
  max_protocol_version: ['The protocol is 3.0', /^(3\.[02]|latest)$/],
  gssencmode: [NO_KERBEROS, /^(disable|prefer)$/],
  krbsrvname: [NO_KERBEROS],
  gsslib: [NO_KERBEROS],
  gssdelegation: [NO_KERBEROS, /^0$/],
  scram_client_key: [NO_LOGIN],
  scram_server_key: [NO_LOGIN],
  oauth_issuer: [NO_LOGIN],
  oauth_client_id: [NO_LOGIN],
  oauth_client_secret: [NO_LOGIN],
  oauth_scope: [NO_LOGIN],
  keepalives_interval: [NO_TUNING, /^0$/],
  keepalives_count: [NO_TUNING, /^0$/],
  tcp_user_timeout: [NO_TUNING, /^0$/],
  load_balance_hosts: ['A URL names one host', /^disable$/],
  replication: ['Sessions are ordinary ones', /^(0|false|off|no)$/i],
  client_encoding: ['Sessions are in UTF8', /^(utf-?8|unicode|auto)$/i],
  datestyle: ['Sessions print dates as ISO', /^(iso|default)$/i],
  timezone: ['Sessions are in UTC', /^((etc\/)?(utc|gmt)|0|default)$/i],
};

export const LIMITED = Object.keys(LIMITS);

/** `label` is the parameter or the variable as the user wrote it. */
function checkLimited(name: string, value: string, label: string): void {
  const [advice, allowed] = LIMITS[name];
  if (value === '' || allowed?.test(value)) return;
  throw new ConfigError(`${label} is not supported${allowed ? ' with this value' : ''}. ${advice}. Unset ${label}`);
}

const AUTH_METHODS = ['password', 'md5', 'gss', 'sspi', 'scram-sha-256', 'oauth', 'none'];

/** What only a connection to PostgreSQL has. */
export interface PostgresSettings {
  /** A path. */
  passfile?: string;
  /** The server's command-line options, which may hold secrets. */
  options?: string;
  channelBinding: 'disable' | 'prefer' | 'require';
  /** How the server may ask the user to log in. */
  authMethods: string[];
  sessionKind: (typeof POSTGRES.target_session_attrs.choices)[number];
  negotiation: 'postgres' | 'direct';
  keepalives: boolean;
  /** In seconds. 0 is the system's default. */
  keepalivesIdle: number;
}

/** The values that were given, by libpq's names for them. */
export class GivenSettings {
  private readonly entries = new Map<string, { value: string; label: string }>();

  set(name: string, value: string, label = name): void {
    this.entries.set(name, { value, label });
  }

  get(name: string): string | undefined {
    return this.entries.get(name)?.value;
  }

  /** How the user wrote the setting, which may be as a variable. */
  label(name: string): string {
    return this.entries.get(name)?.label ?? name;
  }

  choice<T extends string>(name: string, choices: readonly T[]): T | undefined {
    const value = this.get(name);
    const choice = choices.find((it) => it.toLowerCase() === value?.toLowerCase());
    if (value && !choice) throw new ConfigError(`${this.label(name)} must be one of ${choices.join(', ')}`);
    return choice;
  }

  seconds(name: string): number | undefined {
    const value = this.get(name);
    if (value === undefined) return undefined;
    if (!/^\d{1,6}$/.test(value)) throw new ConfigError(`${this.label(name)} is a number of seconds`);
    return Number(value);
  }
}

export function postgresSettings(given: GivenSettings, tlsMode: string): Omit<PostgresSettings, 'passfile'> {
  for (const name of LIMITED) checkLimited(name, given.get(name) ?? '', given.label(name));
  const negotiation = given.choice('sslnegotiation', POSTGRES.sslnegotiation.choices) ?? 'postgres';
  if (negotiation === 'direct' && /^(disable|prefer)$/.test(tlsMode))
    throw new ConfigError(`${given.label('sslnegotiation')}=direct needs sslmode=require or stricter`);
  return {
    options: serverOptions(given),
    channelBinding: given.choice('channel_binding', POSTGRES.channel_binding.choices) ?? 'disable',
    authMethods: authMethods(given),
    sessionKind: given.choice('target_session_attrs', POSTGRES.target_session_attrs.choices) ?? 'any',
    negotiation,
    keepalives: given.choice('keepalives', POSTGRES.keepalives.choices) !== '0',
    keepalivesIdle: given.seconds('keepalives_idle') ?? 0,
  };
}

function serverOptions(given: GivenSettings): string | undefined {
  // pgJDBC's URLs have a + for a space.
  const options = given.get('options')?.replace(/(^|\+)-c\+/g, ' -c ');
  // These would be undone as the session starts.
  for (const [, name, value] of options?.matchAll(/(?:-c\s*|--)(timezone|datestyle|client[-_]encoding)=(\S*)/gi) ?? [])
    checkLimited(name.toLowerCase().replace('-', '_'), value, `${name} in ${given.label('options')}`);
  const geqo = given.choice('geqo', ['on', 'off', 'true', 'false', '1', '0', 'default']);
  if (geqo && geqo !== 'default') return `${options ?? ''} -c geqo=${geqo}`;
  // The driver would fill an empty text from PGOPTIONS.
  return options === '' ? ' ' : options;
}

function authMethods(given: GivenSettings): string[] {
  const listed = given.get('require_auth')?.split(',').filter(Boolean) ?? [];
  const isNegated = listed.every((it) => it.startsWith('!'));
  const names = isNegated ? listed.map((it) => it.slice(1)) : listed;
  if (!names.every((it) => AUTH_METHODS.includes(it))) {
    throw new ConfigError(
      `${given.label('require_auth')} lists some of ${AUTH_METHODS.join(', ')}, with a ! before all or before none`,
    );
  }
  return AUTH_METHODS.filter((it) => names.includes(it) !== isNegated);
}
