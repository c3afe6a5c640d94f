import { actionButton } from './actions.js';
import type { Stream, Trouble } from './api.js';
import { h, type View } from './dom.js';
import { plural } from './format.js';
import type { Place } from './place.js';
import { badge, code, link, notice, soft, type Tone } from './widgets.js';

// The daemon's verdict on a stream, as both the overview and its own page show it.

/** The worst first. */
export const HEALTHS: Record<Stream['health'], [text: string, tone?: Tone]> = {
  failing: ['Failing', 'bad'],
  unknown: ['Unknown'],
  behind: ['Behind', 'warn'],
  attention: ['Needs attention', 'warn'],
  ok: ['OK', 'good'],
};

/** Where the page has more on a reason. */
const LINKS: Partial<Record<Stream['reasons'][number]['code'], [text: string, Place]>> = {
  failedFiles: ['See the failed files', { tab: 'failed' }],
  changedFiles: ['See the changed files', { tab: 'files', only: 'changed' }],
  skippedFiles: ['See the skipped files', { tab: 'files', state: 'skipped' }],
  rescuedJump: ['See the rescued values', { tab: 'rescued' }],
};

function activity({ health, state, numFilesOutstanding }: Stream): View {
  if (state === 'stopped') return badge('Stopped');
  if (state === 'loading' || numFilesOutstanding > 0)
    return badge(state === 'loading' ? 'Loading' : 'Waiting', 'accent');
  return health === 'ok' && badge('Caught up', 'good');
}

export function stateBadge(it: Stream): View {
  const { health, paused, leader } = it;
  return [
    health !== 'ok' && badge(...HEALTHS[health]),
    paused ? badge('Paused', 'warn') : health !== 'failing' && health !== 'unknown' && activity(it),
    leader !== null && soft('led by ', code(leader)),
  ];
}

export function route({ source, sources, table, sinks }: Stream): View {
  const more = ({ length }: unknown[]) => length > 1 && ` and ${length - 1} more`;
  return h('p', { class: 'soft' }, code(source), more(sources), ' → ', code(table), more(sinks));
}

export function troubles({ name: stream, reasons, expectations }: Stream): View {
  const unmet = expectations.flatMap(({ name, failedRows }) =>
    failedRows > 0 ? `${name} (${plural(failedRows, 'row')})` : [],
  );
  return [
    reasons.map(({ code: kind, health, message, detail, next }) => {
      const more = LINKS[kind];
      return notice(
        health === 'failing' || kind === 'rejectedRows' ? 'bad' : 'warn',
        message,
        detail !== undefined && `${detail} `,
        `${next} `,
        more && link({ stream, ...more[1] }, more[0]),
        kind === 'rejectedRows' && actionButton('Retry rows', stream, 'retry'),
      );
    }),
    unmet.length > 0 && notice('warn', 'Expectations not met since start:', unmet.join(', ')),
  ];
}

export function troubleNotice({ subject, health, message, detail, next }: Trouble): View {
  return notice(
    health === 'failing' ? 'bad' : 'warn',
    `${subject}: ${message}`,
    detail !== undefined && `${detail} `,
    next,
  );
}
