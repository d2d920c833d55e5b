import { Transform } from 'node:stream';
import type { Pipe } from '../system/command-pipe';
import { logIgnored } from '../system/debug-log';

const BYTES_PER_LINE = 48 * 1024;
const LONGEST_LINE = 2 * BYTES_PER_LINE;

/** Each line decodes by itself, so none waits for the next. */
export function base64Lines(bytes: Buffer): string {
  let text = '';
  for (let start = 0; start < bytes.length; start += BYTES_PER_LINE)
    text += `${bytes.toString('base64', start, start + BYTES_PER_LINE)}\n`;
  return text;
}

/** A binary-safe pipe over one that is only known to carry lines of text, as a cloud's is. */
export function textPipe(pipe: Pipe): Pipe {
  let unfinished = '';
  const readable = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const lines = (unfinished + chunk.toString('latin1')).split('\n');
      unfinished = lines.pop() ?? '';
      if (unfinished.length > LONGEST_LINE) return done(new Error('The other end sent an endless line.'));
      done(null, Buffer.concat(lines.map((line) => Buffer.from(line, 'base64'))));
    },
  });
  const writable = new Transform({ transform: (chunk: Buffer, _encoding, done) => done(null, base64Lines(chunk)) });
  pipe.readable.on('error', logIgnored('read from a text pipe')).on('close', () => readable.end());
  pipe.readable.pipe(readable);
  writable.pipe(pipe.writable.on('error', (error) => writable.destroy(error)));
  return { readable, writable, close: () => pipe.close() };
}
