import { LidhopError } from '../../../shared/errors';
import { execIn } from '../../engine/sandboxes/access';
import type { Context } from '../context';
import { plainText } from '../../../shared/plain-text';

export async function exec(context: Context, words: string[]): Promise<void> {
  const dashes = process.argv.indexOf('--', 2);
  const command = dashes < 0 ? [] : process.argv.slice(dashes + 1);
  const named = words.slice(0, words.length - command.length);
  if (command.length === 0 || named.length > 1)
    throw new LidhopError('usage', 'The command goes after --.', 'For example: lidhop exec -- git status');

  const captured: Buffer[][] = [[], []];
  const decoders = [new TextDecoder(), new TextDecoder()];
  const write = async (number: number, bytes: Buffer): Promise<void> => {
    const position = number === 1 ? 0 : 1;
    if (context.wantsJson) return void captured[position]?.push(bytes);
    const stream = position === 0 ? process.stdout : process.stderr;
    // A pipe or a file gets the exact bytes. A terminal gets no control sequences from a sandbox.
    const data = stream.isTTY ? plainText(decoders[position]?.decode(bytes, { stream: true }) ?? '') : bytes;
    await new Promise((resolve) => stream.write(data, resolve));
  };
  const exitCode = await execIn(
    await context.sandbox(named[0]),
    command,
    process.stdin.isTTY ? [] : process.stdin,
    write,
  );
  const [stdout, stderr] = captured.map((chunks) => Buffer.concat(chunks).toString());
  context.output({ exitCode, stdout, stderr }, () => undefined);
  process.exitCode = exitCode;
}
