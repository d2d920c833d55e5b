import { statSync } from 'node:fs';

/** V8's compiled form of `program` is good only for the very Node that made it. */
export const codeCacheOf = (program: string): string =>
  `${program}.${process.version}-${statSync(process.execPath).size}.cache`;
