import { join } from 'node:path';
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import type { KEEPER_REPORTS, Layout } from '../../../shared/protocol/keeper-calls';
import { SECRET_PREFIX } from '../../agents/setup-secrets';
import type { Store } from '../../checkpoint/store';
import { exists } from '../../system/files';
import type { Caller } from '../../wire/calls';
import { type OriginAccess, withOriginAccess } from './origin-access';
import type { ReceivedCheckpoints } from './received-checkpoints';
import { toolEnvironment } from './tools/environment';

/** What the keeper's parts share. */
export interface Keeper {
  spec: Spec;
  layout: Layout;
  store: Store;
  report: Caller<typeof KEEPER_REPORTS>;
  modelUrl: string;
  /** Null where the network is not the warden's. */
  proxyUrl: string | null;
  origin?: OriginAccess;
  /** The variables that the user named, and the named secrets of the agents' settings. */
  variables: Record<string, string>;
  /** The variables that point package managers at the host's registries. */
  registryVariables: Record<string, string>;
  received: ReceivedCheckpoints;
  /** What each agent's program prints for `--help`, once it has been asked. */
  help: Partial<Record<AgentName, string>>;
}

/** An agent's own folder and its program. */
export function installationOf({ layout }: Keeper, agent: AgentName): NonNullable<Layout['agents'][AgentName]> {
  const installation = layout.agents[agent];
  if (!installation) throw new LidhopError('agent_missing', `The sandbox was started without ${AGENT_TITLES[agent]}.`);
  return installation;
}

export const agentHomes = ({ layout }: Pick<Keeper, 'layout'>): string[] =>
  Object.values(layout.agents).map(({ home }) => home);

/**
 * The git folder for a repo that is a linked worktree. The main checkout stays on the laptop, but an agent may refuse to
 * resume a worktree's session in anything other than a linked worktree.
 */
export const mainGitFolder = ({ layout }: Pick<Keeper, 'layout'>): string => join(layout.keeper, 'main', '.git');

export async function commonGitFolder(keeper: Keeper): Promise<string> {
  return (await exists(mainGitFolder(keeper))) ? mainGitFolder(keeper) : join(keeper.layout.repo, '.git');
}

/** The environment of the agent, the set-up command and `lidhop exec`. */
export function workEnvironment({ layout, proxyUrl, variables, registryVariables, origin }: Keeper): NodeJS.ProcessEnv {
  const proxy = { HTTP_PROXY: proxyUrl ?? '', HTTPS_PROXY: proxyUrl ?? '', NO_PROXY: 'localhost,127.0.0.1,::1' };
  const lowerCase = Object.fromEntries(Object.entries(proxy).map(([name, value]) => [name.toLowerCase(), value]));
  const env = {
    LANG: 'C.UTF-8',
    SHELL: '/bin/bash',
    ...process.env,
    ...registryVariables,
    ...Object.fromEntries(Object.entries(variables).filter(([name]) => !name.startsWith(SECRET_PREFIX))),
    ...(proxyUrl
      ? { ...proxy, ...lowerCase, NODE_USE_ENV_PROXY: '1', YARN_HTTP_PROXY: proxyUrl, YARN_HTTPS_PROXY: proxyUrl }
      : {}),
    ...toolEnvironment(layout),
    LIDHOP_SANDBOX: '1',
  };
  return withOriginAccess(env, origin);
}
