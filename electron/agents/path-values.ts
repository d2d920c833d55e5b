import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Row } from '../system/json-rows';

/** In the sandbox: where a path is if it has travelled. Any other, such as /bin/sh or /tmp/log, means the same here. */
export function pathIfTravelled(value: string, pathThere: (path: string) => string): string {
  return isAbsolute(value) && existsSync(pathThere(value)) ? pathThere(value) : value;
}

/** The same for each value of a table of variables or settings. */
export const withPathsHere = (table: Row, pathThere: (path: string) => string): Row =>
  Object.fromEntries(
    Object.entries(table).map(([key, value]) => [
      key,
      typeof value === 'string' ? pathIfTravelled(value, pathThere) : value,
    ]),
  );
