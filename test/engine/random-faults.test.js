import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { StoreError } from '../../src/storage/store.js';
import { rig } from '../support/engine.js';
import { scratch } from '../support/scratch.js';

const FIRST_SEED = Number(process.env.TEST_SEED ?? 1);
const SEEDS = Math.ceil(Number(process.env.TEST_RUNS ?? 200) / 20);
const ROUNDS = 4;
const FILES_A_ROUND = 3;

function generator(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** A process whose calls stall, fail before or after they act, and at some point never act again. */
function faulty(random) {
  let isDead = false;
  return async (call, proceed) => {
    for (let turns = random() < 0.1 ? random() * 300 : 0; turns > 0; turns--) await setImmediate();
    const fate = call.startsWith('create') ? random() / 3 : random();
    isDead ||= fate < 0.01;
    if (isDead) throw new Error('crash');
    const result = await proceed();
    if (fate < 0.02) throw new Error('crash');
    if (fate < 0.04 && call.startsWith('create')) throw new StoreError('transient', 'create', call, 'reply lost');
    return result;
  };
}

test.each(Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index))(
  'rivals, crashes, lost replies and vacuums leave each row once (seed %i)',
  async (seed) => {
    const random = generator(seed);
    const it = rig(
      { 'first.json': '{"id":0}' },
      { inferColumnTypes: true, cleanSource: 'DELETE', 'cleanSource.retentionDuration': 0 },
    );
    await it.load();
    let count = 1;
    for (let round = 0; round < ROUNDS; round++) {
      for (const end = count + FILES_A_ROUND; count < end; count++)
        it.add({ [`${count}.json`]: `{"id":${count},"c${count % 5}":${random() < 0.5 ? 1 : '"x"'}}` });
      const rivals = [0, 1, 2].map(() => {
        const place = { intercept: faulty(random), cacheDir: random() < 0.5 ? scratch() : undefined };
        return it.load({ maxFilesPerTrigger: 1 + Math.floor(2 * random()) }, place);
      });
      for (const { reason } of await Promise.allSettled(rivals))
        expect(reason?.message ?? 'crash').toMatch(/crash|reply lost/);

      const committed = it.commits().flatMap((actions) => actions.map(({ add }) => add?.path));
      const loose = it.parts().filter((part) => !committed.includes(part));
      if (random() < 0.5) for (const part of loose) rmSync(join(it.table, part));
    }
    await it.load({}, { cacheDir: random() < 0.5 ? scratch() : undefined });
    expect([await it.ids(), readdirSync(it.source)]).toEqual([[...Array(count).keys()], []]);
  },
);
