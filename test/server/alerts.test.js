import { renameSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { longshore, start } from '../support/cli.js';
import { configFile, daemon } from '../support/daemon.js';
import { lines } from '../support/engine.js';
import { serve } from '../support/loopback.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { newLocalLocation } from '../support/stores.js';

const CORRUPT = gzipSync(lines(2)).subarray(0, -6);
const SECRET = 'hook-secret';
/** Several rounds of the watch, in which a repeat would have come. */
const someRounds = (time = 2500) => sleep(time);

async function project(names = ['s'], more = {}, own = {}, after = '500 ms') {
  const hook = { status: 200, posts: [], tries: 0 };
  const server = await serve(({ body }, response) => {
    hook.tries++;
    if (hook.status === 200) hook.posts.push(JSON.parse(body));
    if (hook.status) response.writeHead(hook.status).end();
  });
  onTestFinished(server.close);
  const source = newLocalLocation();
  writeFiles(source.url, { 'a.json': lines(1) });
  const streams = names.map((name) => [
    name,
    { source, table: newLocalLocation(), behindAfter: '36500 days', options: { settleTime: '0' }, ...own },
  ]);
  const cacheDir = scratch();
  const alerts = { webhook: `${server.url}/${SECRET}`, after };
  const config = configFile(Object.fromEntries(streams), undefined, { alerts, cacheDir, ...more });
  const healths = () => hook.posts.map((post) => post.alerts.map(({ health }) => health).join());
  return { hook, healths, config, cacheDir, root: source.url, land: (files) => writeFiles(source.url, files) };
}

test('one cause makes one message for all streams, which no restart repeats, and a recovery follows', async () => {
  // Longer than a round of the watch, or a round that fell between the two failures would make two messages.
  const { hook, healths, config, cacheDir, root, land } = await project(['one', 'two'], {}, {}, '3 seconds');
  land({ 'bad.json.gz': CORRUPT });
  let run = await daemon(config);
  await expect.poll(healths).toEqual(['attention,attention']);
  expect(hook.posts[0].text).toMatch(/^Longshore: one needs attention\.\n• 1 file failed\. .+\ntwo needs attention/);
  await someRounds(8000);
  await run.stop();
  rmSync(cacheDir, { recursive: true });
  run = await daemon(config);
  await someRounds(8000);
  expect(hook.posts).toHaveLength(1);
  rmSync(`${root}bad.json.gz`);
  await expect.poll(() => healths().slice(1).join()).toBe('ok,ok');
  expect(hook.posts[1].text).toContain('has recovered');
});

test('a new column is told by a name that stays text, and no value leaves, not even in an error', async () => {
  const expectations = { known: { condition: "id::varchar <> 'Jane Doe'", onViolation: 'fail' } };
  const { hook, config, land } = await project(['s'], {}, { expectations });
  const run = await daemon(config);
  land({ 'b.json': '{"id":2,"<!channel>&":"Jane Doe"}\n' });
  await expect.poll(() => hook.posts.length).toBe(1);
  expect(hook.posts[0].text).toMatch(/1 new column: `?&lt;!channel&gt;&amp;/);
  land({ 'c.json': '{"id":"Jane Doe"}\n' });
  await expect.poll(() => hook.posts.at(-1).text).toContain('s is failing');
  expect(JSON.stringify(hook.posts)).not.toContain('Jane');
  // The command asks no daemon, and comes to the same verdict.
  await expect.poll(async () => (await longshore(['status', config, '--check'])).stdout).toMatch(/health +failing/);
  await run.stop();
});

test('a webhook that refuses or hangs holds up no load, and is tried again without its URL being logged', async () => {
  const { hook, healths, config, land } = await project();
  hook.status = 500;
  land({ 'bad.json.gz': CORRUPT });
  const run = await daemon(config);
  await expect.poll(() => run.stderr).toContain('was not delivered (HTTP 500)');
  const { tries } = Object.assign(hook, { status: 0 });
  await expect.poll(() => hook.tries).toBeGreaterThan(tries);
  land({ 'b.json': lines(2) });
  await expect.poll(run.first).toMatchObject({ rows: 2 });
  hook.status = 200;
  await expect.poll(healths, { timeout: 60_000 }).toEqual(['attention']);
  expect(run.stderr).not.toContain(SECRET);
});

test('a failure is told once, though the process starts again meanwhile', async () => {
  const { healths, config, root } = await project();
  const run = await daemon(config);
  renameSync(root, `${root.slice(0, -1)}-away`);
  await expect.poll(healths).toEqual(['failing']);
  await someRounds();
  await run.stop();
  const again = start(['run', config]);
  await expect.poll(() => again.stderr).toContain('Health: failing');
  await someRounds();
  renameSync(`${root.slice(0, -1)}-away`, root);
  await expect.poll(healths, { timeout: 60_000 }).toEqual(['failing', 'ok']);
});

test('of two replicas only the leader tells, and its heir does not repeat it', async () => {
  const { healths, config, land } = await project(['s'], { failover: 'true', cacheDir: undefined });
  land({ 'bad.json.gz': CORRUPT });
  const leader = await daemon(config, { env: { XDG_CACHE_HOME: scratch() } });
  const follower = await daemon(config, { env: { XDG_CACHE_HOME: scratch() } });
  await expect.poll(healths).toEqual(['attention']);
  await expect.poll(follower.first).toMatchObject({ role: 'follower', health: 'attention' });
  await someRounds();
  await leader.stop();
  await expect.poll(follower.first, { timeout: 60_000 }).toMatchObject({ role: 'leader', health: 'attention' });
  await someRounds();
  expect(healths()).toEqual(['attention']);
});

test('runs from cron tell what has changed since the last one', async () => {
  const { healths, config, land } = await project();
  const once = () => longshore(['run', config, '--once']);
  await once();
  land({ 'bad.json.gz': CORRUPT });
  await once();
  await once();
  land({ 'bad.json.gz': gzipSync(lines(2)) });
  await once();
  expect(healths()).toEqual(['attention', 'ok']);
});
