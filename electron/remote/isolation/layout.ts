import { chmod, mkdir, rm } from 'node:fs/promises';
import { join, posix } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import { isOnPlan } from '../../../shared/model/payment';
import { isWithin, joinPath, parentsOf } from '../../../shared/model/repo-path';
import { movedSessions, type Spec } from '../../../shared/model/spec';
import type { Layout } from '../../../shared/protocol/keeper-calls';
import { NPM_SCOPES } from '../../agents/registry';
import { exists, lstatIfExists, relativeInside } from '../../system/files';
import { codeCacheOf } from '../code-cache';
import { loginFolder, ownProgram, type SandboxPaths } from '../paths';

// What an isolated sandbox has of its host's files, and where: the same under bubblewrap and in a container.

export const SANDBOX_HOME = '/home/agent';
export const LIDHOP_FOLDER = '/lidhop';
export const ISOLATED_PROGRAM = `${LIDHOP_FOLDER}/keeper.cjs`;
/** The folder, among a sandbox's files, that stands for the laptop's `/`. */
export const LAPTOP_FILES = 'laptop';
export const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];
const RESERVED = [...SYSTEM_FOLDERS, '/etc', '/proc', '/dev', '/sys', LIDHOP_FOLDER, SANDBOX_HOME];
const GENERATED_ETC = ['passwd', 'group', 'hosts', 'resolv.conf'];

/** The host's program for each agent that has a session in a sandbox. */
export type AgentPrograms = Map<AgentName, string>;

/** The name of an agent's own folder among the sandbox's files. Releases that ran one agent know only `agent`. */
export const agentFolderName = (spec: Spec, agent: AgentName): string =>
  agent === (spec.madeFor ?? spec.agent) ? 'agent' : `agent-${agent}`;

const overlaps = (a: string, b: string): boolean => isWithin(a, b) || isWithin(b, a);

/** Mounts only the agent's own program or package, because it is often installed in the host user's home. */
function agentMount(folderName: string, program: string): { source: string; target: string; program: string } {
  const scope = new RegExp(`^(.*?/node_modules/(?:${NPM_SCOPES.join('|')}))/(.*)$`, 's').exec(program);
  if (!scope) {
    const target = `${LIDHOP_FOLDER}/${folderName}/${posix.basename(program)}`;
    return { source: program, target, program: target };
  }
  const [, source = '', inner = ''] = scope;
  const target = `${LIDHOP_FOLDER}/${folderName}/node_modules/${posix.basename(source)}`;
  return { source, target, program: `${target}/${inner}` };
}

/** An image has files of its own in these, which a mount would hide. */
const TOP_FOLDERS_IN_USE = ['/tmp', '/var', '/var/tmp', '/var/lib', '/opt', '/run'];

/** The user's own folder that holds the repo, such as /Users/me, or else the folder just above the repo. */
function folderAround(repo: string): string | undefined {
  const above = parentsOf(repo.slice(1)).map((path) => `/${path}`);
  return above
    .slice(above.length > 1 ? 1 : 0)
    .find((folder) => !TOP_FOLDERS_IN_USE.includes(folder) && !RESERVED.some((other) => overlaps(other, folder)));
}

/** Uses the laptop's own paths where that is possible, so that paths in the conversation stay true in both directions. */
export function isolatedLayout(spec: Spec, programs: AgentPrograms): Layout {
  const canMount = (path: string, taken: readonly string[]): boolean => {
    const isPlain = path.startsWith('/') && posix.normalize(path) === path && !['/', '/tmp'].includes(path);
    // A colon ends a path in an engine's --volume.
    const isNameable = spec.isolation !== 'container' || !path.includes(':');
    return isPlain && isNameable && !taken.some((folder) => overlaps(folder, path));
  };
  const mountPoint = (path: string, taken: readonly string[], fallback: string): string =>
    canMount(path, taken) ? path : fallback;
  const repo = mountPoint(spec.repo, RESERVED, `${LIDHOP_FOLDER}/repo`);
  const agents: Layout['agents'] = {};
  const taken = [...RESERVED, repo];
  for (const [agent, program] of programs) {
    const name = agentFolderName(spec, agent);
    const onLaptop = movedSessions(spec).find((session) => session.agent === agent)?.agentHome ?? '';
    const home = mountPoint(onLaptop, taken, `${LIDHOP_FOLDER}/${name}-home`);
    taken.push(home);
    const login = isOnPlan(spec) ? `${LIDHOP_FOLDER}/login-${agent}` : undefined;
    agents[agent] = { home, program: agentMount(name, program).program, login };
  }
  const around = folderAround(repo);
  const samePaths = around === undefined ? [] : [around];
  for (const folder of [spec.laptopHome ?? [], spec.extraFolders ?? []].flat()) {
    const isCovered = [...taken, ...samePaths].some((other) => isWithin(other, folder));
    if (!isCovered && !TOP_FOLDERS_IN_USE.includes(folder) && canMount(folder, RESERVED)) samePaths.push(folder);
  }
  return {
    repo,
    home: SANDBOX_HOME,
    agents,
    laptop: { folder: `${LIDHOP_FOLDER}/${LAPTOP_FILES}`, samePaths },
    around: around === undefined ? undefined : { folder: around, skipped: [] },
    keeper: `${LIDHOP_FOLDER}/keeper`,
    link: `${LIDHOP_FOLDER}/link`,
  };
}

export interface Mount {
  source: string;
  target: string;
  isWritable?: boolean;
}

/**
 * Makes `inner` under `root`. The sandbox can change the folders on the way, so any that is no longer a folder is
 * replaced: a mount would follow a symlink.
 */
async function makeRealFolders(root: string, inner: string): Promise<void> {
  for (const folder of ['', ...parentsOf(inner), inner].map((path) => join(root, path))) {
    if ((await lstatIfExists(folder))?.isDirectory() === false) await rm(folder);
    await mkdir(folder, { recursive: true });
    await chmod(folder, 0o755);
  }
}

/** The lasting folders that hold the laptop's files, the outermost first. */
async function laptopMounts(paths: SandboxPaths, { around, laptop, repo, agents }: Layout): Promise<Mount[]> {
  const laptopFiles = join(paths.writable, LAPTOP_FILES);
  await makeRealFolders(laptopFiles, '');
  const mounts = [{ source: laptopFiles, target: laptop.folder, isWritable: true }];
  const targets = [...laptop.samePaths, repo, ...Object.values(agents).map(({ home }) => home)];
  for (const target of [...laptop.samePaths].sort()) {
    const [root, inner] =
      target === around?.folder ? [join(paths.writable, 'around'), ''] : [laptopFiles, target.slice(1)];
    for (const path of targets.flatMap((other) => relativeInside(target, other) ?? []))
      await makeRealFolders(root, joinPath(inner, path));
    mounts.push({ source: join(root, inner), target, isWritable: true });
  }
  return mounts;
}

/** The sandbox's mounts, in the order in which they are made. The sandbox must not be running. */
export async function prepareMounts(
  paths: SandboxPaths,
  spec: Spec,
  layout: Layout,
  programs: AgentPrograms,
): Promise<Mount[]> {
  const writable: Record<string, string> = { home: layout.home, repo: layout.repo, keeper: layout.keeper };
  for (const [agent, { home }] of Object.entries(layout.agents))
    writable[agentFolderName(spec, agent as AgentName)] = home;
  const codeCache = { source: codeCacheOf(ownProgram()), target: codeCacheOf(ISOLATED_PROGRAM) };
  return [
    ...(await laptopMounts(paths, layout)),
    ...GENERATED_ETC.map((name) => ({ source: join(paths.etc, name), target: `/etc/${name}` })),
    { source: ownProgram(), target: ISOLATED_PROGRAM },
    ...((await exists(codeCache.source)) ? [codeCache] : []),
    ...Array.from(programs, ([agent, program]) => agentMount(agentFolderName(spec, agent), program)),
    { source: paths.link, target: layout.link },
    ...Object.entries(layout.agents).flatMap(([agent, { login }]) =>
      login ? { source: loginFolder(paths.hostFolder, agent as AgentName), target: login, isWritable: true } : [],
    ),
    ...Object.entries(writable).map(([name, target]) => ({
      source: join(paths.writable, name),
      target,
      isWritable: true,
    })),
  ];
}
