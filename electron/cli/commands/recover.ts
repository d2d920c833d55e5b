import type { RecoveryRequest } from '../../engine';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, promptFlag, yesFlag } from '../flags';
import { progress, showStatusLine, warn } from '../terminal';

export async function recoverAndShow(
  context: Context,
  id: string | undefined,
  recovery: RecoveryRequest,
): Promise<void> {
  const { recoverSandbox } = await import('../../engine');
  const sandbox = await context.findSandbox(id);
  const view = await recoverSandbox(context.engine, sandbox, recovery, { progress, detail: showStatusLine });
  for (const warning of view.warnings) warn(warning);
  context.outputSandbox(view);
}

export const recover: CommandDefinition = {
  syntax: 'recover [id]',
  description: 'continue a lost sandbox’s session in a fresh one',
  flags: [flag('--host <name>', 'on another host'), promptFlag('the agent’s next instruction'), yesFlag()],
  examples: ['recover --host spare'],
  run: recoverAndShow,
};
