import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// These tests start neither Lidhop's programs nor an agent, so they need no lab, and run on any system.
export default defineConfig({
  test: {
    include: ['tests/fast/**/*.test.mjs'],
    setupFiles: ['tests/fast/support/scratch-home.mjs', 'tests/fast/support/no-real-waits.mjs'],
    // Vitest's default leaves a core free, and these tests often wait for the disk.
    maxWorkers: availableParallelism() + 1,
    // This only turns a hang into a failure. No test measures speed.
    testTimeout: 120_000,
  },
});
