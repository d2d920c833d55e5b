import { mkdir } from 'node:fs/promises';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import type { Launch, Start } from '../../agents/definition';
import { HEADLESS_AGENTS } from '../../agents/headless';
import { outputOf } from '../../system/run';
import { agentFolder, type Keeper, workEnvironment } from './keeper';
import type { JobOptions } from './tmux';

export const START_MS = 90 * SECOND;

/** A launcher that works on the host may lead to files that a sandbox doesn't have. */
export async function programHelp(keeper: Keeper): Promise<string> {
  const { spec, layout } = keeper;
  keeper.help ??= await outputOf(layout.agentProgram, ['--help'], {
    env: workEnvironment(keeper),
    timeoutMs: START_MS,
  });
  if (keeper.help !== undefined) return keeper.help;
  throw new LidhopError('agent_missing', `The host’s ${AGENT_TITLES[spec.agent]} does not start inside a sandbox.`);
}

/** Writes the agent's settings, and returns the job that starts it. A rehearsal and a real run share this. */
export async function prepareLaunch(
  keeper: Keeper,
  folder: string,
  terminal?: Launch['terminal'],
): Promise<{ job: JobOptions; launch: Launch; start: Start }> {
  const cwd = agentFolder(keeper);
  await mkdir(cwd, { recursive: true });
  const launch = { ...keeper, cwd, terminal, env: workEnvironment(keeper), help: await programHelp(keeper) };
  const start = await HEADLESS_AGENTS[keeper.spec.agent].prepare(launch);
  const command = [keeper.layout.agentProgram, ...start.args];
  return { job: { folder, cwd, command, env: { ...launch.env, ...start.env } }, launch, start };
}
