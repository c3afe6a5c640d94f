import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const CATEGORIES = ['books', 'games', 'garden', 'grocery', 'kitchen', 'music', 'sports', 'toys'];
const CITIES = ['Accra', 'Bergen', 'Chennai', 'Denver', 'Lima', 'Osaka', 'Porto', 'Tunis'];
const TAGS = ['new', 'sale', 'gift', 'bulk', 'fragile', 'express'];

export const quoted = (path) => `'${path.replaceAll("'", "''")}'`;

/** Seeded, so that every run has the same bytes. */
function generator(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

export function order(id, random = generator(id)) {
  return {
    id,
    time: new Date(Date.UTC(2026, 0, 1) + id * 1000 + random(1000)).toISOString(),
    category: CATEGORIES[random(CATEGORIES.length)],
    amount: random(1_000_000) / 100,
    flag: random(2) === 1,
    url: `https://shop.example/p/${random(2 ** 32).toString(36)}/${id}`,
    user: { id: random(100_000), geo: { city: CITIES[random(CITIES.length)], zone: random(100) } },
    tags: Array.from({ length: 1 + random(3) }, () => TAGS[random(TAGS.length)]),
  };
}

export const asJsonLines = (orders) => orders.map((it) => `${JSON.stringify(it)}\n`).join('');

export function asCsv(orders) {
  const line = ({ user, tags, ...flat }) =>
    [...Object.values(flat), user.id, user.geo.city, user.geo.zone, tags.join(' ')].join(',');
  return `id,time,category,amount,flag,url,user_id,city,zone,tags\n${orders.map(line).join('\n')}\n`;
}

/** A folder that `fill` makes once, and that later runs find. */
export async function cachedFolder(name, fill) {
  const folder = join(import.meta.dirname, 'data', name);
  if (existsSync(folder)) return folder;
  rmSync(`${folder}.partial`, { recursive: true, force: true });
  mkdirSync(`${folder}.partial`, { recursive: true });
  await fill(`${folder}.partial`);
  renameSync(`${folder}.partial`, folder);
  return folder;
}

export function orderFiles({ files, rowsPerFile, extension, encode }) {
  return cachedFolder(`${files}x${rowsPerFile}-${extension}`, (folder) => {
    const random = generator(1);
    for (let file = 0; file < files; file++) {
      const orders = Array.from({ length: rowsPerFile }, (_, row) => order(file * rowsPerFile + row, random));
      writeFileSync(join(folder, `part-${file}.${extension}`), encode(orders));
    }
  });
}
