import type { Pipe } from '../system/command-pipe';

export const stdioPipe = (): Pipe => ({
  readable: process.stdin,
  writable: process.stdout,
  close: () => process.stdin.destroy(),
});
