import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { hasCode } from '../../../../shared/model/errors';
import { isWithin, parentsOf } from '../../../../shared/model/repo-path';
import type { Layout } from '../../../../shared/protocol/keeper-calls';
import { logIgnored } from '../../../system/debug-log';
import { listFolder, lstatIfExists, relativeInside } from '../../../system/files';
import type { SandboxPaths } from '../../paths';
import { LIDHOP_FOLDER, type Mount } from '../layout';
import { credentialFilesIn } from './credential-files';
import { homeEntries } from './home-links';
import type { HostTools, ToolPart } from './host-tools';

/** Holds the host's tools as well, if one of them can't be at its own path. */
const SECOND_PLACE = `${LIDHOP_FOLDER}/host`;
/** What the sandbox's own tools write to, in its home folder. */
const OWN_IN_HOME = ['.local', '.cargo', '.rustup', 'go'];

export interface ToolMounts {
  /** For bubblewrap, after the sandbox's other mounts. */
  args: string[];
  targets: string[];
  /** Where the sandbox has a path of the host's, if at all. */
  locate: (path: string) => string | undefined;
}

/** Makes the folders above `path` in a folder that the sandbox writes. False if it left a symlink or a file there. */
async function makeParents(top: string, path: string): Promise<boolean> {
  for (const folder of parentsOf(path).map((parent) => join(top, parent))) {
    const info = await lstatIfExists(folder);
    if (!info) await mkdir(folder);
    else if (!info.isDirectory()) return false;
  }
  return true;
}

/** bubblewrap would follow a symlink while it made the mount point, and a mount would hide the sandbox's own files. */
async function makeMountPoint(top: string, path: string, isFolder: boolean): Promise<boolean> {
  if (!(await makeParents(top, path))) return false;
  const point = join(top, path);
  const info = await lstatIfExists(point);
  if (info)
    return isFolder ? info.isDirectory() && (await listFolder(point)).length === 0 : info.isFile() && !info.size;
  await (isFolder ? mkdir(point) : writeFile(point, '', { flag: 'wx' }));
  return true;
}

async function claimOwnPath(part: ToolPart, layout: Layout, mounts: Mount[], taken: string[]): Promise<boolean> {
  const { path, isFolder } = part;
  if (mounts.some(({ target }) => isWithin(path, target))) return false;
  if (taken.some((other) => isWithin(other, path) || isWithin(path, other))) return false;
  const outer = mounts.filter(({ target }) => isWithin(target, path)).at(-1);
  if (!outer) return true;
  if (![layout.around?.folder, layout.home, '/tmp'].includes(outer.target)) return false;
  const made = makeMountPoint(outer.source, relativeInside(outer.target, path) ?? '', isFolder);
  return (await made.catch(logIgnored(`make a mount point for ${path}`))) ?? false;
}

/** Covers the credentials in `source`, which is mounted at each of `targets`. */
export async function hidingArguments(paths: SandboxPaths, source: string, targets: string[]): Promise<string[]> {
  const args: string[] = [];
  for (const { path, isFolder } of await credentialFilesIn(source)) {
    // Maven refuses an empty file.
    const [name, text] = basename(path) === 'settings.xml' ? ['settings.xml', '<settings/>\n'] : ['empty', ''];
    await mkdir(paths.etc, { recursive: true });
    await writeFile(join(paths.etc, name), text);
    for (const target of targets.map((each) => each + path.slice(source.length)))
      args.push(...(isFolder ? ['--tmpfs', target] : ['--ro-bind', join(paths.etc, name), target]));
  }
  return args;
}

async function fillHome(home: string, tools: HostTools, locate: ToolMounts['locate']): Promise<void> {
  for (const entry of await homeEntries(tools.places)) {
    const content = 'text' in entry ? entry.text : locate(entry.target);
    const file = join(home, entry.path);
    try {
      if (content === undefined || !(await makeParents(home, entry.path))) continue;
      await ('text' in entry ? writeFile(file, content, { flag: 'wx' }) : symlink(content, file));
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) logIgnored(`give the sandbox ${entry.path}`)(error);
    }
  }
}

/**
 * Mounts each part read-only at its own path where it can, since scripts and symlinks name that. `mounts` are the
 * sandbox's others. The sandbox must not be running.
 */
export async function prepareToolMounts(
  paths: SandboxPaths,
  layout: Layout,
  mounts: Mount[],
  tools: HostTools,
): Promise<ToolMounts> {
  const taken = [LIDHOP_FOLDER, ...OWN_IN_HOME.map((name) => join(layout.home, name))];
  // Where the laptop's home has the same path as the host's, the scripts that come from the laptop go into these.
  const { home } = tools.places;
  if (home === layout.around?.folder) taken.push(join(home, 'bin'), join(home, '.local/bin'));
  const inPlace: ToolPart[] = [];
  for (const part of tools.parts) if (await claimOwnPath(part, layout, mounts, taken)) inPlace.push(part);

  const isAnyMoved = inPlace.length < tools.parts.length;
  const targetsOf = (part: ToolPart): string[] => [
    ...(inPlace.includes(part) ? [part.path] : []),
    // All of them, so that a relative symlink from one to another still leads there.
    ...(isAnyMoved ? [SECOND_PLACE + part.path] : []),
  ];
  const args = await Promise.all(
    tools.parts.map(async (part) => [
      ...targetsOf(part).flatMap((target) => ['--ro-bind-try', part.source, target]),
      ...(await hidingArguments(paths, part.source, targetsOf(part))),
    ]),
  );
  const locate = (path: string): string | undefined => {
    const part = tools.parts.find((each) => isWithin(each.path, path));
    return part && (inPlace.includes(part) ? path : SECOND_PLACE + path);
  };
  await fillHome(join(paths.writable, 'home'), tools, locate);
  return { args: args.flat(), targets: inPlace.map(({ path }) => path), locate };
}
