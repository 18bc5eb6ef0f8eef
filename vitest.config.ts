import { defineConfig } from 'vitest/config';

// Tests wait for conditions, so these limits only end a test that is stuck.
const patience = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 60_000, interval: 20 } } };
const setupFiles = ['test/support/setup.ts'];

export default defineConfig({
  test: {
    // Tests with real processes mostly wait, so more of them than cores can run at once.
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: 'core',
          include: ['{test,examples}/**/*.test.{ts,js}'],
          exclude: ['test/external/**', 'test/package/**'],
          ...patience,
          setupFiles,
        },
      },
      { test: { name: 'package', include: ['test/package/*.test.ts'], ...patience, setupFiles } },
      { test: { name: 'services', include: ['test/external/**/*.test.ts'], ...patience, setupFiles } },
    ],
  },
});
