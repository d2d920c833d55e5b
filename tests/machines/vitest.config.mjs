import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['tests/machines/*.test.mjs'],
    setupFiles: ['tests/lab/guard.mjs'],
    reporters: ['verbose'],
    // An emulated guest takes a whole core, and logind's five seconds are real ones.
    fileParallelism: false,
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
  },
});
