import { requireLab } from './places.mjs';
import { afterEach, beforeEach } from 'vitest';
import { unfinished } from './processes.mjs';

requireLab();

beforeEach(() => unfinished.clear());

// This runs before the test's own clean-up, which ends these processes.
afterEach(({ task }) => {
  if (task.result?.state !== 'fail') return;
  for (const { child, output } of unfinished) {
    const { stdout, stderr } = output();
    console.error(`Still running: ${child.spawnargs.join(' ')}\n${stdout.slice(-500)}${stderr.slice(-500)}`);
  }
});
