// Preloaded into the guard: prints each step that it announces, with the time.
import { subscribe } from 'node:diagnostics_channel';

subscribe('lidhop:step', (step) => process.stdout.write(`${JSON.stringify([step, performance.now()])}\n`));
