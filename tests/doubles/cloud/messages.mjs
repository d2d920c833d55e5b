// What the doubles' parts say to each other: one JSON value a line, with bytes as base64.
import { createInterface } from 'node:readline';

export function talk(socket, onMessage) {
  socket.on('error', () => undefined);
  createInterface({ input: socket })
    .on('error', () => undefined)
    .on('line', (line) => line.endsWith('}') && onMessage(JSON.parse(line)));
  return (message) => socket.writable && socket.write(`${JSON.stringify(message)}\n`);
}

export const pack = (bytes) => Buffer.from(bytes).toString('base64');
export const unpack = (text) => Buffer.from(text, 'base64');
