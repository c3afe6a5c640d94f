import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These take longest for their size. One that started last would keep a run going on a single core. */
const SLOW =
  /\/(package|simulation|crashes|database-crashes|temporal-chaos|notifications|clouds|dashboard|habits|health|merging|commands)\.test\.js$/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    return sorted.toSorted((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId));
  }
}

const shared = {
  // Loading the engine anew for each file took longer than most files' tests.
  isolate: false,
  // It starts once in a process, so it has to be loaded afresh whenever the module that starts it is.
  server: { deps: { inline: ['zstddec'] } },
  testTimeout: 120_000,
  hookTimeout: 60_000,
  setupFiles: ['test/support/setup.js'],
  expect: { poll: { timeout: Number(process.env.TEST_PATIENCE ?? 60_000) } },
};

export default defineConfig({
  test: {
    // By default one core is left idle, and most tests wait for a process or a server anyway.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: SlowFirst },
    projects: [
      { test: { ...shared, name: 'main', include: ['test/**/*.test.js'], exclude: ['test/{servers,deploy}/**'] } },
      { test: { ...shared, name: 'servers', include: ['test/servers/**/*.test.js'] } },
      { test: { ...shared, name: 'deploy', include: ['test/deploy/**/*.test.js'] } },
    ],
  },
});
