import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** The longest files start first, so that none runs alone at the end. */
class FaultsFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) =>
      ['/faults/', '/conformance/', '/clouds/', '/e2e/', '/'].findIndex((folder) => moduleId.includes(folder));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ['tests/**/*.test.mjs'],
    exclude: ['tests/fast/**', '**/node_modules/**'],
    setupFiles: ['tests/lab/guard.mjs'],
    sequence: { sequencer: FaultsFirst },
    maxWorkers: 4,
    // These only turn a hang into a failure. No test measures speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
