import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

// Tests wait for conditions, so these limits only end a test that is stuck.
const patience = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 60_000, interval: 20 } } };
const setupFiles = ['test/support/setup.ts'];

/** These replace modules, so each needs a process of its own. */
const mocking = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((path) => `test/${path}`)
  .filter((path) => /^test\/(?!external|package\/).*\.test\.ts$/.test(path))
  .filter((path) => /\bvi\.(mock|doMock)\(/.test(readFileSync(path, 'utf8')));

export default defineConfig({
  test: {
    // Tests with real processes mostly wait, so more of them than cores can run at once.
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: 'core',
          include: ['{test,examples}/**/*.test.{ts,js}'],
          exclude: ['test/external/**', 'test/package/**', ...mocking],
          // Files share a process, so the library is loaded and compiled once for each worker.
          isolate: false,
          ...patience,
          setupFiles,
        },
      },
      { test: { name: 'core-mocking', include: mocking, ...patience, setupFiles } },
      { test: { name: 'package', include: ['test/package/*.test.ts'], ...patience, setupFiles } },
      { test: { name: 'external', include: ['test/external/**/*.test.ts'], ...patience, setupFiles } },
    ],
  },
});
