const BOTH: Record<string, string> = {
  ...{ yyyy: '%Y', MMMM: '%B', MMM: '%b', MM: '%m', M: '%-m', dd: '%d', d: '%-d', DDD: '%j' },
  ...{ HH: '%H', H: '%-H', hh: '%I', h: '%-I', mm: '%M', m: '%-M', ss: '%S', s: '%-S', a: '%p', SSSSSS: '%f' },
};

const CODES: Record<'read' | 'written', Record<string, string | undefined>> = {
  read: { ...BOTH, SSS: '%f', XXX: '%z', XX: '%z', X: '%z', Z: '%z' },
  // All times are in UTC.
  written: { ...BOTH, yy: '%y', SSS: '%g', E: '%a', EEE: '%a', EEEE: '%A', XXX: 'Z', XX: 'Z', X: 'Z', Z: '+0000' },
};

/** A pattern of Java's as one for `strftime` or `strptime`, or the letters that have no exact twin. */
export function asStrftime(pattern: string, use: keyof typeof CODES): string | { unknown: string } {
  let result = '';
  for (const [token, quoted] of pattern.matchAll(/'((?:[^']|'')*)'|([a-zA-Z])\2*|./gs)) {
    if (quoted !== undefined) result += (quoted.replaceAll("''", "'") || "'").replaceAll('%', '%%');
    else if (!/^[a-zA-Z[\]']/.test(token)) result += token.replace('%', '%%');
    else if (CODES[use][token]) result += CODES[use][token];
    else return { unknown: token };
  }
  return result;
}
