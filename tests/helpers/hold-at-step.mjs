// Preloaded into the CLI: blocks at the step that HOLD_AT names, until the file HOLD_FILE is removed again.
import { subscribe } from 'node:diagnostics_channel';
import { existsSync, writeFileSync } from 'node:fs';

subscribe('lidhop:step', (step) => {
  if (step !== process.env.HOLD_AT) return;
  writeFileSync(process.env.HOLD_FILE, '');
  while (existsSync(process.env.HOLD_FILE)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
});
