import { h, type View } from './dom.js';
import { moment } from './format.js';

export type Point = [time: number, value: number];

export interface Chart {
  title: string;
  /** In order of time. */
  points: Point[];
  from: number;
  to: number;
  format(value: number): string;
  /** The points are separate events, with no value between them. */
  isDots?: boolean;
}

/** In a 100 by 100 box that stretches to its card, so nothing has to be measured. */
export function chart({ title, points, from, to, format, isDots }: Chart): View {
  const peak = Math.max(0, ...points.map(([, value]) => value));
  const places = points.map(([time, value]) => [
    Math.max(0, (100 * (time - from)) / (to - from)).toFixed(2),
    (100 - (92 * value) / (peak || 1)).toFixed(2),
  ]);
  const latest = points.at(-1);
  const summary = latest ? `peak ${format(peak)}` : 'nothing in this time';
  const line = places.join('L');
  return h(
    'figure',
    { class: 'card chart accent' },
    h('figcaption', { class: 'row spread' }, h('h2', {}, title), h('span', { class: 'soft' }, summary)),
    h(
      'svg',
      { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: ${summary}` },
      h('path', { d: 'M0,8H100M0,54H100M0,100H100' }),
      latest &&
        (isDots
          ? h('path', { class: 'dots', d: places.map((place) => `M${place}h0`).join('') })
          : [
              h('path', { class: 'area', d: `M${line}V100H${places[0][0]}Z` }),
              h('path', { class: 'series', d: `M${line}` }),
            ]),
    ),
    h(
      'div',
      { class: 'row spread axis' },
      h('span', {}, moment(from)),
      h('span', {}, latest && `latest ${format(latest[1])}`),
    ),
  );
}
