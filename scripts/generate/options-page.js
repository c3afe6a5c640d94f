// Fills in options-page.md. There, `{{reader.json}}` stands for a group of declarations, and `{{keys.http:http.}}` for
// one whose names are shown with a prefix.

import { readFileSync } from 'node:fs';
import { SHARED } from '../../dist/config/database-source.js';
import { HARMLESS, NEEDLESS, REFUSED, REMARKS } from '../../dist/config/other-options.js';
import { NEEDLESS as JAVA_SETTINGS, KERBEROS } from '../../dist/databases/address.js';
import { LIMITS } from '../../dist/databases/libpq.js';
import { PUSH_DOWNS } from '../../dist/sources/database/options.js';
import { aliasesOf, comparisonOf, DATABASE, defaultOf, KEYS, READER, SINK, STORAGE, takenBy } from './declarations.js';

const GROUPS = { reader: READER, database: DATABASE, sink: SINK, keys: KEYS, storage: STORAGE };
const WIDTH = 120;

const code = (text) => `\`${text}\``;
const sentences = (...all) => all.filter(Boolean).join(' ');

function listOf(names, word = 'and') {
  const all = names.map(code);
  return all.length < 2 ? all.join('') : `${all.slice(0, -1).join(', ')} ${word} ${all.at(-1)}`;
}

/** A code span or a link stays on one line. */
function wrapped(text, indent = '') {
  const lines = [];
  for (const word of text.match(/(?:`[^`]*`|\[[^\]]*\]\(|\S)+/g)) {
    if (lines.length > 0 && `${lines.at(-1)} ${word}`.length <= WIDTH) lines[lines.length - 1] += ` ${word}`;
    else lines.push(indent + word);
  }
  return lines.join('\n');
}

const item = (text) => wrapped(text, '  ').replace(' ', '-');

function valuesOf(option) {
  const { kind, choices } = takenBy(option);
  if (kind === 'choice') return listOf(choices, 'or');
  return {
    flag: '`true` or `false`',
    integer: 'a whole number',
    size: 'a size',
    interval: 'an interval',
    names: 'a list of names',
  }[kind];
}

function linkTo(see) {
  const [page, anchor] = see.split('#');
  return page === 'options.md' ? `[${anchor.replaceAll('-', ' ')}](#${anchor})` : `[${page.split('/').at(-1)}](${see})`;
}

function entry(name, option) {
  if (!/^(?!This)[A-Z][a-z]+s\b/.test(option.about)) throw new Error(`The text of ${name} must start with a verb.`);
  const [aliases, values, usual] = [aliasesOf(name, option), valuesOf(option), defaultOf(option)];
  const about = sentences(
    `**${code(name)}**`,
    aliases.length > 0 && `(or ${listOf(aliases, 'or')})`,
    option.about[0].toLowerCase() + option.about.slice(1),
    option.see && `See ${linkTo(option.see)}.`,
  );
  const facts = sentences(values && `It takes ${values}.`, usual && `Default: ${usual}.`, comparisonOf(option));
  return facts ? `${item(about)}\n\n${wrapped(facts, '  ')}` : item(about);
}

/** An option that several groups have is described in the first, and only named in the others. */
function entries(references, described) {
  const all = new Map();
  for (const reference of references.split(' ')) {
    const [, kind, group, prefix = kind === 'sink' ? 'sink.' : ''] = /^(\w+)\.(\w+)(?::(.+))?$/.exec(reference);
    for (const [name, option] of Object.entries(GROUPS[kind][group])) all.set(prefix + name, option);
  }
  const isEarlier = (name) => described.has(all.get(name));
  // Naming each of these under four formats would hide the few that differ.
  const hasNotation = Object.keys(READER.notation).every(isEarlier);
  const earlier = [...all.keys()].filter((name) => isEarlier(name) && !(hasNotation && name in READER.notation));
  const own = [...all].filter(([name]) => !isEarlier(name));
  for (const [, option] of own) described.add(option);
  const others = sentences(
    earlier.length > 0 && `${listOf(earlier)}, described above, ${earlier.length > 1 ? 'apply' : 'applies'} here too.`,
    hasNotation && 'So do the options for [numbers and times](#numbers-and-times).',
  );
  return [...own.map(([name, option]) => entry(name, option)), ...(others ? [wrapped(others)] : [])].join('\n\n');
}

const reasons = (group, say) =>
  Object.entries(group)
    .map(([name, it]) => item(`**${code(name)}**. ${sentences(...say(it, name), REMARKS[name])}`))
    .join('\n');

function libpqList() {
  const byAdvice = new Map();
  for (const [name, [advice]] of Object.entries(LIMITS)) byAdvice.set(advice, [...(byAdvice.get(advice) ?? []), name]);
  return [...byAdvice].map(([advice, names]) => item(`${listOf(names)}: ${advice}.`)).join('\n');
}

const OTHER_PARTS = {
  sharedWithDatabases: listOf(SHARED),
  needless: reasons(NEEDLESS, ({ why, quietFor }) => [why, quietFor && `The value ${code(quietFor)} gets no warning.`]),
  pushDowns: listOf(PUSH_DOWNS),
  javaSettings: listOf(JAVA_SETTINGS),
  refused: reasons(REFUSED, (why, name) => [why, HARMLESS[name] && `The value ${code(HARMLESS[name])} is accepted.`]),
  kerberos: listOf(KERBEROS),
  libpq: libpqList(),
};

export function optionsPage() {
  const described = new Set();
  const fill = (text) => text.replace(/\{\{(.+?)\}\}/g, (_, part) => OTHER_PARTS[part] ?? entries(part, described));
  return readFileSync(new URL('options-page.md', import.meta.url), 'utf8')
    .split('\n\n')
    .map((paragraph) => (/^[^{].*\{\{/s.test(paragraph) ? wrapped(fill(paragraph)) : fill(paragraph)))
    .join('\n\n');
}
