import { defineConfig } from 'vitest/config';

// The tests of pure rules. They start neither Lidhop nor an agent, so they need no lab, and run on any system.
export default defineConfig({ test: { include: ['tests/unit/{rules,ownership}.test.mjs'], testTimeout: 180_000 } });
