import { delimiter, join } from 'node:path';
import type { Spec } from '../../../shared/model/spec';
import type { KEEPER_REPORTS, Layout } from '../../../shared/protocol/calls';
import type { SessionPlace } from '../../agents/definition';
import type { Store } from '../../checkpoint/store';
import { exists } from '../../system/files';
import type { Caller } from '../../wire/calls';
import type { Arrivals } from './arrivals';

/** What the keeper's parts share. */
export interface Keeper {
  spec: Spec;
  layout: Layout;
  store: Store;
  report: Caller<typeof KEEPER_REPORTS>;
  placeholderKey: string;
  modelUrl: string;
  /** Null where the network is not the warden's. */
  proxyUrl: string | null;
  /** Those that the user named, and those that point at the host's registries. */
  variables: Record<string, string>;
  registryVariables: Record<string, string>;
  arrivals: Arrivals;
  /** The conversation that the user began in the agent's own UI, as by /clear, and that now goes on in place of the first. */
  currentSession?: string;
  /** What the agent's program prints for `--help`, once it has been asked. */
  help?: string;
}

export const agentFolder = ({ spec, layout }: Keeper): string => join(layout.repo, spec.folder);

/** Claude Code resumes a worktree's session only in a linked worktree. Its main checkout stays on the laptop. */
export const mainGitFolder = ({ layout }: Pick<Keeper, 'layout'>): string => join(layout.keeper, 'main', '.git');

export async function commonGitFolder(keeper: Keeper): Promise<string> {
  return (await exists(mainGitFolder(keeper))) ? mainGitFolder(keeper) : join(keeper.layout.repo, '.git');
}

/** The keeper as the agent's next run sees it. */
export function withCurrentSession(keeper: Keeper): Keeper {
  return { ...keeper, spec: { ...keeper.spec, sessionId: keeper.currentSession ?? keeper.spec.sessionId } };
}

export function sessionPlace(keeper: Keeper): SessionPlace {
  return {
    home: keeper.layout.agentHome,
    repo: keeper.layout.repo,
    cwd: agentFolder(keeper),
    id: keeper.spec.sessionId ?? '',
  };
}

/** The environment of the agent, the set-up command and `lidhop exec`. */
export function workEnvironment({ layout, proxyUrl, variables, registryVariables }: Keeper): NodeJS.ProcessEnv {
  const tools = join(layout.home, '.local');
  const proxy = { HTTP_PROXY: proxyUrl ?? '', HTTPS_PROXY: proxyUrl ?? '', NO_PROXY: 'localhost,127.0.0.1,::1' };
  const lowerCase = Object.fromEntries(Object.entries(proxy).map(([name, value]) => [name.toLowerCase(), value]));
  return {
    LANG: 'C.UTF-8',
    SHELL: '/bin/bash',
    ...process.env,
    ...registryVariables,
    ...variables,
    ...(proxyUrl
      ? { ...proxy, ...lowerCase, NODE_USE_ENV_PROXY: '1', YARN_HTTP_PROXY: proxyUrl, YARN_HTTPS_PROXY: proxyUrl }
      : {}),
    // Global installs go where the sandbox may write.
    npm_config_prefix: tools,
    PATH: [join(tools, 'bin'), process.env.PATH].join(delimiter),
    LIDHOP_SANDBOX: '1',
  };
}
