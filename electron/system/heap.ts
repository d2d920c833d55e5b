import { setFlagsFromString } from 'node:v8';

let isKeptSmall = false;

/**
 * Has V8 collect garbage sooner from now on. With a large repo's lists it would otherwise let the heap grow to several
 * times what is in use. That costs a quarter more time, so it is not done from the start. Electron's flags are fixed.
 */
export function keepHeapSmall(): void {
  if (isKeptSmall || process.versions.electron) return;
  isKeptSmall = true;
  setFlagsFromString('--optimize-for-size');
}
