import type { Socket } from 'node:net';
import type { Pipe } from '../wire/peer';

export const stdioPipe = (): Pipe => ({
  readable: process.stdin,
  writable: process.stdout,
  close: () => process.stdin.destroy(),
});

export const socketPipe = (socket: Socket): Pipe => ({
  readable: socket,
  writable: socket,
  close: () => socket.destroySoon(),
});
