import { createScanner } from 'jsonc-parser';
import { LidhopError } from '../../shared/model/errors';
import { readText } from './files';

/** The parser recurses, so without a limit a file of brackets would overflow the stack. */
const DEEPEST = 100;

/** The text of a JSON file that somebody wrote, once it is safe to parse. A missing file is empty. */
export async function readJsonText(path: string): Promise<string> {
  const text = (await readText(path)) ?? '';
  const scanner = createScanner(text, true);
  // The parser's error recovery skips a closing bracket of the wrong kind, so only the right one counts.
  const closers: string[] = [];
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const character = text[scanner.getTokenOffset()];
    if (character === '[' || character === '{') closers.push(character === '[' ? ']' : '}');
    else if (character === closers.at(-1)) closers.pop();
    if (closers.length <= DEEPEST) continue;
    const place = `${path}:${scanner.getTokenStartLine() + 1}:${scanner.getTokenStartCharacter() + 1}`;
    throw new LidhopError('bad_settings', `${place}: it is nested deeper than the limit of ${DEEPEST} levels.`);
  }
  return text;
}
