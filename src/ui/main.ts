import { actions, clearError, clearToast, toast } from './actions.js';
import { ApiError, readStream, readStreams, readWorkers, token } from './api.js';
import { draw, h, keepingFocus, type View } from './dom.js';
import { moment } from './format.js';
import { troubleNotice } from './health.js';
import { overview } from './overview.js';
import { currentPlace, type Place } from './place.js';
import { signIn } from './sign-in.js';
import { streamPage } from './stream.js';
import { sampleBacklogs } from './trends.js';
import { link, notice, soft } from './widgets.js';
import { workersCard } from './workers.js';

const REFRESH_INTERVAL = 2000;

const root = document.createElement('div');
document.body.append(root, toast);

/** The last page that could be read, which stays on show while the daemon is away. */
let shown: { page: View; key: string; time?: number } = { page: null, key: '' };
let latest = 0;
let lastPlace: Place = {};
/** Whether the daemon was away, or a stream on show failing, at the last look. */
let wasTroubled = false;
let timer: ReturnType<typeof setTimeout> | undefined;

async function pageAt(place: Place): Promise<{ page: View; isFailing?: boolean }> {
  if (place.stream === undefined) {
    const { streams, troubles } = await readStreams();
    sampleBacklogs(streams);
    return { page: [troubles.map(troubleNotice), overview(streams, place), workersCard(await readWorkers())] };
  }
  const stream = await readStream(place.stream).catch((error) => {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
  });
  if (!stream)
    return { page: notice('warn', `There is no stream named ${place.stream}.`, link({}, 'See all streams')) };
  sampleBacklogs([stream]);
  return { page: await streamPage(stream, place), isFailing: stream.health === 'failing' };
}

/** A link leads to something, which has to be in view. A filter that is being typed leads nowhere. */
function scrollToward(place: Place): void {
  const hasMoved = (['stream', 'tab', 'cursor', 'path', 'only', 'state'] as const).some(
    (key) => place[key] !== lastPlace[key],
  );
  lastPlace = place;
  if (!hasMoved || document.activeElement?.closest('search')) return;
  const target = (place.tab || place.cursor) && document.getElementById('tab');
  const top = target ? target.getBoundingClientRect().top : 0;
  if (!target) scrollTo(0, 0);
  else if (top < 0 || top > innerHeight / 2) target.scrollIntoView();
}

function showSignIn(place: Place): void {
  latest++;
  clearTimeout(timer);
  clearToast();
  shown = { page: signIn(refresh), key: 'sign in' };
  show(place);
  root.querySelector('input')?.focus();
}

function show(place: Place, problem?: string): void {
  const { stream } = place;
  const { page, key, time } = shown;
  function signOut(): void {
    token.forget();
    showSignIn(place);
  }
  const header = h(
    'header',
    { class: 'row spread' },
    h('a', { class: 'row brand', href: '#' }, h('img', { src: 'ui/icon.svg', alt: '', width: 26 }), 'Longshore'),
    time !== undefined &&
      h(
        'div',
        { class: 'row' },
        stream !== undefined && link({}, 'All streams'),
        soft(`Updated ${moment(time)}`),
        token.get() && h('button', { onclick: signOut }, 'Sign out'),
      ),
  );
  const main = h(
    'main',
    { class: 'stack', tabindex: -1 },
    problem && notice('bad', problem, time !== undefined && `This is how it was at ${moment(time)}. `, 'Trying again…'),
    h('div', { key, class: problem ? 'stack stale' : 'stack' }, page),
  );
  document.title = stream === undefined ? 'Longshore' : `${stream} · Longshore`;
  keepingFocus(() => draw(root, [header, main]));
}

async function refresh(): Promise<void> {
  clearTimeout(timer);
  const turn = ++latest;
  const place = currentPlace();
  const result = await pageAt(place).catch((error: Error) => ({ error }));
  // A slow answer must not replace that to a later question.
  if (turn !== latest) return;
  const isTroubled = !('page' in result) || result.isFailing === true;
  if (wasTroubled && !isTroubled) clearError();
  wasTroubled = isTroubled;
  if ('page' in result) {
    shown = { page: result.page, key: `stream ${place.stream}`, time: Date.now() };
    show(place);
    scrollToward(place);
  } else if (result.error instanceof ApiError && result.error.status === 401) {
    return showSignIn(place);
  } else show(place, result.error.message);
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_INTERVAL);
}

addEventListener('hashchange', refresh);
document.addEventListener('visibilitychange', refresh);
actions.addEventListener('done', refresh);
void refresh();
