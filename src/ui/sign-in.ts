import { token } from './api.js';
import { h, type View } from './dom.js';
import { code, notice } from './widgets.js';

export function signIn(onGiven: () => void): View {
  function onsubmit(event: Event): void {
    event.preventDefault();
    token.set(String(new FormData(event.target as HTMLFormElement).get('token')).trim());
    onGiven();
  }
  return h(
    'form',
    { class: 'card stack sign-in', onsubmit },
    h('h1', {}, 'Sign in'),
    h('p', { class: 'soft' }, 'Give the ', code('http.token'), ' of the config. It is kept until this tab closes.'),
    // A header can carry nothing but these characters.
    h('input', { name: 'token', type: 'password', 'aria-label': 'Token', pattern: '[ -~]+', required: true }),
    token.get() !== null && notice('bad', 'That token was refused.'),
    h('button', {}, 'Sign in'),
  );
}
