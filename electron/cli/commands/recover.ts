import type { RecoveryRequest } from '../../engine';
import type { CommandDefinition } from '../command';
import { flag, promptFlag, yesFlag } from '../flags';

export const recover: CommandDefinition = {
  syntax: 'recover [id]',
  description: 'continue a lost sandbox’s session in a fresh one',
  flags: [flag('--host <name>', 'on another host'), promptFlag('the agent’s next instruction'), yesFlag()],
  examples: ['recover --host spare'],
  run: (context, id: string | undefined, { prompt, host }: RecoveryRequest) => context.recover(id, prompt, host),
};
