import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['tests/**/*.test.mjs'],
    setupFiles: ['tests/lab/guard.mjs'],
    maxWorkers: 3,
    // These only turn a hang into a failure. No test measures speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
