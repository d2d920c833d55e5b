import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const ORDER = [
  '/conformance/',
  '/e2e/',
  '/checkpoint/repos',
  '/checkpoint/random-edits',
  '/faults/',
  '/clouds/',
  '/packages/',
  '/checkpoint/',
  '/',
];

/** The longest files start first, so that none runs alone at the end. */
class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => ORDER.findIndex((part) => moduleId.includes(part));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ['tests/**/*.test.mjs'],
    exclude: ['tests/fast/**', 'tests/machines/**', '**/node_modules/**'],
    setupFiles: ['tests/lab/guard.mjs'],
    sequence: { sequencer: LongestFirst },
    // More than two cores need, since a test spends part of its time waiting for a lease or a deadline.
    maxWorkers: 4,
    // These only turn a hang into a failure. No test measures speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
