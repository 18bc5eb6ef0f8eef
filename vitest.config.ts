import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { ENGINE_FLAGS } from './test/simulation/batch.ts';

const common = {
  // Tests wait for conditions, so these limits only end a test that is stuck.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 60_000, interval: 20 } },
  setupFiles: ['test/support/setup.ts'],
};

/** Folders of `test` that need more than Node, or more time. Each has a script of its name. */
const SUITES = ['long', 'hosts', 'external', 'package'];

const mocking = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((path) => `test/${path.replaceAll('\\', '/')}`)
  .filter((path) => path.endsWith('.test.ts') && !SUITES.includes(path.split('/')[1]))
  .filter((path) => /\bvi\.(mock|doMock)\(/.test(readFileSync(path, 'utf8')));

export default defineConfig({
  test: {
    // Tests with real processes mostly wait, so more of them than cores can run at once.
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...common,
          name: 'core',
          include: ['{test,examples}/**/*.test.{ts,js}'],
          exclude: [...SUITES.map((name) => `test/${name}/**`), ...mocking],
          // Files share a process, so that the library is loaded and optimised once for each worker.
          isolate: false,
          execArgv: ENGINE_FLAGS,
          // The source's cluster thread runs the last build anyway. This way it gets that in one piece, as a user's does.
          alias: { './code.ts': join(import.meta.dirname, 'dist/src/thread/code.js') },
        },
      },
      // A mock has no effect on modules that an earlier file has loaded.
      { test: { ...common, name: 'mocking', include: mocking } },
      ...SUITES.map((name) => ({ test: { ...common, name, include: [`test/${name}/*.test.ts`] } })),
    ],
  },
});
