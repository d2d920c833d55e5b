import type { CommandDefinition } from '../command';
import { type HandoffFlags, handoffFlags, promptFlag } from '../flags';
import { startInSandbox } from './handoff';

export const run: CommandDefinition = {
  syntax: 'run <agent>',
  description: 'start a new session in a sandbox, from this repo',
  flags: [promptFlag('the task').makeOptionMandatory(), ...handoffFlags()],
  examples: ['run codex --prompt "Upgrade the dependencies" --budget 5'],
  run: (context, agent: string, flags: HandoffFlags) => startInSandbox(context, { ...flags, agent }, true),
};
