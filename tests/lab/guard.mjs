import { requireLab } from './places.mjs';
import { beforeEach } from 'vitest';
import { unfinished } from './processes.mjs';

requireLab();

beforeEach(({ onTestFailed }) => {
  unfinished.clear();
  onTestFailed(() => {
    for (const { child, output } of unfinished) {
      const { stdout, stderr } = output();
      console.error(`Still running: ${child.spawnargs.join(' ')}\n${stdout.slice(-500)}${stderr.slice(-500)}`);
    }
  });
});
