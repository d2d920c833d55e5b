import { readdir, readlink, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { hasCode } from '../../../../shared/model/errors';
import { isWithin } from '../../../../shared/model/repo-path';
import { logDebug, logIgnored } from '../../../system/debug-log';
import { exists, expandHome, realPathOrSame } from '../../../system/files';
import { loginEnvironment, TOOL_HOME_VARIABLES } from '../../login-env';
import { SYSTEM_FOLDERS } from '../layout';
import { managedFolders, partsNeededBy, type ToolPlaces, toolPlaces } from './installations';
import { privatePlaces, type WhyPrivate } from './private-places';

const SYSTEM_PATH = ['/usr/local/bin', '/usr/bin', '/bin'];
const MOST_LINK_HOPS = 8;
/** Snaps need their daemon, and the Windows drives of WSL hold no program that could run. */
const UNUSABLE = /^\/(?:snap|var\/lib\/snapd|mnt\/[a-z])\//;

export const isSystemPath = (path: string): boolean => SYSTEM_FOLDERS.some((folder) => isWithin(folder, path));

/** A folder or file of the host's. Programs know it as `path`, which may lead through symlinks to `source`. */
export interface ToolPart {
  path: string;
  source: string;
  isFolder: boolean;
}

/** What a sandbox needs so that the programs of the host user's login shell work in it. */
export interface HostTools {
  parts: ToolPart[];
  /** The folders of the PATH, each in the system's folders or in one of `parts`. */
  path: string[];
  /** Each names a folder in the system's folders or in one of `parts`. */
  variables: Record<string, string>;
  /** The `bin` folder of what `lidhop host setup` has installed. It is in one of `parts`. */
  runtimeBin: string | undefined;
  places: ToolPlaces;
}

/** A PATH often names what is gone, or is another user's. */
function skipUnreachable(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'EINVAL')) logIgnored('look for the host’s tools')(error);
  return undefined;
}

const realPathOf = (path: string): Promise<string | undefined> => realpath(path).catch(skipUnreachable);

/** Each path on the way from a symlink to its program. None if it doesn't end at a program outside the system's folders. */
async function hopsToProgram(link: string, whyPrivate: WhyPrivate): Promise<string[]> {
  const end = await realPathOf(link);
  if (end === undefined || isSystemPath(end) || UNUSABLE.test(end) || whyPrivate(end)) return [];
  const info = await stat(end);
  if (!info.isFile() || (info.mode & 0o111) === 0) return [];
  const hops = [end];
  for (let at = link; hops.length < MOST_LINK_HOPS;) {
    const target = await readlink(at).catch(skipUnreachable);
    if (target === undefined) break;
    at = resolve(await realpath(dirname(at)), target);
    hops.push(at);
  }
  return hops;
}

async function neededByFolder(folder: string, places: ToolPlaces, whyPrivate: WhyPrivate): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true }).catch(skipUnreachable)) ?? [];
  const links = entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(folder, name));
  const programs = await Promise.all(links.map((link) => hopsToProgram(link, whyPrivate).catch(skipUnreachable)));
  const needs = [
    partsNeededBy(folder, folder, places),
    ...programs.flatMap((hops = []) => hops.map((hop) => partsNeededBy(hop, dirname(hop), places))),
  ];
  return (await Promise.all(needs.map((need) => need.catch(skipUnreachable)))).flatMap((paths = []) => paths);
}

/** Leaves out what is missing, private, in the system's folders or inside another part. */
async function safeParts(paths: string[], whyPrivate: WhyPrivate): Promise<ToolPart[]> {
  const parts: ToolPart[] = [];
  for (const path of [...new Set(paths)].sort()) {
    if (isSystemPath(path) || parts.some((part) => isWithin(part.path, path))) continue;
    const source = await realPathOf(path);
    if (source === undefined || whyPrivate(path) || whyPrivate(source)) continue;
    const info = await stat(source).catch(skipUnreachable);
    if (info?.isDirectory() || info?.isFile()) parts.push({ path, source, isFolder: info.isDirectory() });
  }
  return parts;
}

async function searchedFolders(named: string[], whyPrivate: WhyPrivate): Promise<string[]> {
  const folders = new Set<string>();
  for (const folder of named.filter((each) => isAbsolute(each) && !UNUSABLE.test(each))) {
    const real = await realPathOf(folder);
    const reason = real && whyPrivate(real);
    if (reason) logDebug(`Sandboxes don’t get ${folder}: ${reason}.`);
    else if (real) folders.add(real);
  }
  return [...folders];
}

/** `extra` is what the user added with --tools. */
export async function findHostTools(hostFolder: string, extra: readonly string[]): Promise<HostTools> {
  const home = await realPathOrSame(homedir());
  const [env, whyPrivate] = await Promise.all([loginEnvironment(hostFolder), privatePlaces(homedir(), hostFolder)]);
  const places = toolPlaces(home, env);
  const added = extra.map((folder) => resolve(expandHome(folder)));
  const addedBins = await Promise.all(
    added.map(async (folder) =>
      (await exists(join(folder, 'bin')).catch(skipUnreachable)) ? join(folder, 'bin') : folder,
    ),
  );
  const named = [...addedBins, ...(env.PATH ?? '').split(delimiter).filter(Boolean).map(expandHome)];
  const path = await searchedFolders(named, whyPrivate);
  const homes = TOOL_HOME_VARIABLES.flatMap((name) => {
    const folder = env[name] ?? (name === 'ASDF_DATA_DIR' ? places.asdf : '');
    return isAbsolute(folder) ? [[name, resolve(folder)] as const] : [];
  });

  const whole = [...added, ...managedFolders(places), ...homes.map(([, folder]) => folder)];
  const needed = await Promise.all(path.map((folder) => neededByFolder(folder, places, whyPrivate)));
  // Scripts name a folder as it was installed, and symlinks lead to where it really is.
  const reals = await Promise.all(whole.map(realPathOf));
  const parts = await safeParts([...whole, ...reals.flatMap((real) => real ?? []), ...needed.flat()], whyPrivate);
  const isThere = (each: string): boolean => isSystemPath(each) || parts.some((part) => isWithin(part.path, each));
  const runtime = await realPathOf(join(hostFolder, 'runtime'));
  return {
    parts: [...parts, ...(runtime ? [{ path: runtime, source: runtime, isFolder: true }] : [])],
    runtimeBin: runtime && join(runtime, 'bin'),
    path: path.filter(isThere),
    variables: Object.fromEntries(homes.filter(([, folder]) => isThere(folder))),
    places,
  };
}

/** Lidhop's own Node, git and tmux go ahead of the system's, which may be too old, and behind the user's. */
export function searchOrder({ path, runtimeBin }: HostTools, nodeBin: string): { keeper: string[]; work: string[] } {
  const own = [nodeBin, ...(runtimeBin ? [runtimeBin] : [])];
  const firstOfSystem = path.findIndex((folder) => SYSTEM_PATH.includes(folder));
  const ahead = firstOfSystem < 0 ? path : path.slice(0, firstOfSystem);
  return { keeper: [...own, ...SYSTEM_PATH], work: [...new Set([...ahead, ...own, ...path, ...SYSTEM_PATH])] };
}

/**
 * The keeper's PATH has none of the user's folders, where `git` may be any script. It gives the agent the other one.
 * `locate` says where the sandbox has a path of the host's.
 */
export function toolVariables(
  tools: HostTools,
  nodeBin: string,
  locate: (path: string) => string | undefined,
): Record<string, string> {
  const inside = (path: string): string => locate(path) ?? path;
  const { keeper, work } = searchOrder(tools, nodeBin);
  return {
    ...Object.fromEntries(Object.entries(tools.variables).map(([name, folder]) => [name, inside(folder)])),
    PATH: keeper.map(inside).join(delimiter),
    LIDHOP_WORK_PATH: work.map(inside).join(delimiter),
  };
}
