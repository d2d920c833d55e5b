import { mkdir } from 'node:fs/promises';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import type { AgentCommand, LaunchContext } from '../../agents/sandbox-agent';
import { outputOf } from '../../system/run';
import { agentFolder, definitionOf, type Keeper, workEnvironment } from './keeper';
import type { JobOptions } from './tmux';

export const START_MS = 90 * SECOND;

/** Also checks that the program starts: a launcher that works on the host may lead to files that a sandbox doesn't have. */
export async function programHelp(keeper: Keeper): Promise<string> {
  const { spec, layout } = keeper;
  keeper.help ??= await outputOf(layout.agentProgram, ['--help'], {
    env: workEnvironment(keeper),
    timeoutMs: START_MS,
  });
  if (keeper.help !== undefined) return keeper.help;
  throw new LidhopError('agent_missing', `The host’s ${AGENT_TITLES[spec.agent]} does not start inside a sandbox.`);
}

export interface LaunchRequest extends Pick<LaunchContext, 'sessionId' | 'terminal'> {
  /** For the job's own files. */
  folder: string;
}

/** Writes the agent's settings, and returns the job that starts it. A rehearsal and a real run share this. */
export async function prepareLaunch(
  keeper: Keeper,
  { folder, sessionId, terminal }: LaunchRequest,
): Promise<{ job: JobOptions; context: LaunchContext; command: AgentCommand }> {
  const { spec, layout, modelUrl, placeholderKey } = keeper;
  const help = await programHelp(keeper);
  const cwd = agentFolder(keeper);
  await mkdir(cwd, { recursive: true });
  const env = workEnvironment(keeper);
  const context = { spec, sessionId, layout, cwd, modelUrl, placeholderKey, env, help, terminal };
  const command = await definitionOf(keeper).prepareLaunch(context);
  const job = { folder, cwd, command: [layout.agentProgram, ...command.args], env: { ...env, ...command.env } };
  return { job, context, command };
}
