import { LidhopError } from '../../shared/model/errors';
import { collect, limitBytes } from '../system/byte-reader';
import { decodeText } from '../system/files';
import { askSecret } from './questions';

const LONGEST_INPUT = 64 * 1024;

/** Reads from a prompt or standard input. As an argument, a key would show in the process list and the shell's history. */
export async function readKey(prompt: string): Promise<string> {
  if (process.stdin.isTTY) return askSecret(prompt);
  const tooLong = (): Error => new LidhopError('bad_key', 'That is far too long to be an API key.');
  return decodeText(await collect(limitBytes(process.stdin, LONGEST_INPUT, tooLong)));
}
