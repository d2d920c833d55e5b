import { LidhopError } from '../../shared/model/errors';
import { plainLine } from '../../shared/text/plain-text';
import { clearStatusLine } from './terminal';

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

const streams = { output: process.stderr };

async function ask<T>(question: (prompts: typeof import('@clack/prompts')) => Promise<T | symbol>): Promise<T> {
  clearStatusLine();
  const prompts = await import('@clack/prompts');
  const answer = await question(prompts);
  if (typeof answer === 'symbol') throw new LidhopError('cancelled', 'Cancelled.');
  return answer;
}

export const askYesNo = (message: string, initialValue: boolean): Promise<boolean> =>
  ask<boolean>((prompts) => prompts.confirm({ ...streams, message: plainLine(message), initialValue }));

export const askSecret = (message: string): Promise<string> =>
  ask<string>((prompts) => prompts.password({ ...streams, message: plainLine(message) }));

export const askText = (message: string, initialValue: string): Promise<string> =>
  ask<string>((prompts) => prompts.text({ ...streams, message: plainLine(message), initialValue }));

export async function askToChoose<T>(message: string, choices: readonly T[], label: (choice: T) => string): Promise<T> {
  const options = choices.map((choice, value) => ({ value, label: plainLine(label(choice)) }));
  return choices[await ask<number>((prompts) => prompts.select({ ...streams, message, options }))] as T;
}

/** Returns only if the user agrees, now or by --yes. */
export async function requireYes(message: string, yes: boolean | undefined, initialValue = true): Promise<void> {
  if (yes) return;
  if (!canAsk()) throw new LidhopError('needs_confirmation', `There is no terminal on which to ask: ${message}`);
  if (!(await askYesNo(message, initialValue))) throw new LidhopError('cancelled', 'Cancelled.');
}
