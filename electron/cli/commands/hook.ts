import { AGENTS } from '../../../shared/model/agents';
import type { CommandDefinition } from '../command';
import { printJson } from '../terminal';

/** `args` is Lidhop's folder, the agent, and `tool` or `prompt`. The agent describes the step on standard input. */
async function runHook([home = '', agentName = '', stepName = '']: string[]): Promise<void> {
  const { json } = await import('node:stream/consumers');
  const { parseChoice } = await import('../../../shared/model/terms');
  const { answerHook } = await import('../../engine');
  const { systemClock } = await import('../../system/clock');
  const { textAt } = await import('../../system/json-rows');
  const agent = parseChoice(AGENTS, 'known agent', agentName);
  const step = parseChoice(['tool', 'prompt'] as const, 'step', stepName);
  const sessionId = textAt(await json(process.stdin), 'session_id');
  const denial = sessionId && (await answerHook(home, systemClock, { agent, step, sessionId }));
  if (denial) printJson(denial);
}

export const hook: CommandDefinition = {
  syntax: '__hook [words...]',
  description: '',
  isHidden: true,
  isRunByProgram: true,
  runWithRawArguments: runHook,
  run: (_context, words: string[]) => runHook(words),
};
