import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import { pathInSandbox } from '../../agents/path-in-sandbox';
import type { LaunchContext } from '../../agents/sandbox-agent';
import { readText } from '../../system/files';
import { parseRow, textsAt } from '../../system/json-rows';
import { outputOf } from '../../system/run';
import { installationOf, type Keeper, workEnvironment } from './keeper';
import { currentSessionId, placeOf, readPlanMode, sessionAt, sessionsOfAgent } from './sessions';

export const START_MS = 90 * SECOND;

/** Also checks that the program starts: a launcher that works on the host may lead to files that a sandbox doesn't have. */
export async function programHelp(keeper: Keeper, agent: AgentName): Promise<string> {
  const options = { env: workEnvironment(keeper), timeoutMs: START_MS };
  const help = keeper.help[agent] ?? (await outputOf(installationOf(keeper, agent).program, ['--help'], options));
  if (help === undefined)
    throw new LidhopError('agent_missing', `The host’s ${AGENT_TITLES[agent]} does not start inside a sandbox.`);
  keeper.help[agent] = help;
  return help;
}

/** It lasts as long as the rehearsal's result does, which can be through several handoffs. */
export const hooksOffFile = ({ layout }: Keeper, position: number): string =>
  join(layout.keeper, `hooks-off-${position}.json`);

/** A rehearsal and a real run share this. */
export async function launchContext(keeper: Keeper, position: number, placeholderKey: string): Promise<LaunchContext> {
  const { spec, layout, modelUrl } = keeper;
  const session = sessionAt(keeper, position);
  const { home, cwd } = placeOf(keeper, session);
  await mkdir(cwd, { recursive: true });
  return {
    spec,
    session: { ...session, sessionId: await currentSessionId(keeper, position) },
    position,
    sessionsOfAgent: sessionsOfAgent(keeper, session.agent),
    isPlanning: await readPlanMode(keeper, position),
    layout,
    home,
    cwd,
    pathInSandbox: (path) => pathInSandbox(keeper, path),
    hooksOff: textsAt(parseRow((await readText(hooksOffFile(keeper, position))) ?? ''), 'names'),
    secrets: keeper.variables,
    modelUrl,
    placeholderKey,
    login: installationOf(keeper, session.agent).login,
    env: workEnvironment(keeper),
    help: await programHelp(keeper, session.agent),
  };
}
