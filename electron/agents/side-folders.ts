import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { baseName, isSafePath } from '../../shared/model/repo-path';
import type { SideFile } from '../../shared/model/side-file';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { logIgnored } from '../system/debug-log';
import { listFolder, realPathOrSame, unlessMissing } from '../system/files';
import { isPrivate, privatePaths } from './private-paths';

/** Begins the name of a side file that is known by its path on the laptop. See laptop-paths.ts. */
export const LAPTOP_PREFIX = 'laptop/';
export const PACKAGES_FOLDER = 'node_modules';

const NEVER_TRAVELS = new Set(['__pycache__', '.venv', '.system', '.DS_Store']);

/** A name that ends in `.lidhop-new` is a file that Lidhop is still writing. */
export const mayTravel = (name: string): boolean =>
  isSafePath(name) && !isEnvFile(name) && !NEVER_TRAVELS.has(baseName(name)) && !name.endsWith('.lidhop-new');

/**
 * The file at `rootPath`, or all the files under it. Symlinks are followed, since people keep these in dotfile repos.
 * Installed packages are taken only if `rootName` itself is in their folder.
 */
export async function sideFilesAt(rootPath: string, rootName: string): Promise<SideFile[]> {
  const privates = rootName.startsWith(LAPTOP_PREFIX) ? await privatePaths() : undefined;
  const takesPackages = rootName.split('/').includes(PACKAGES_FOLDER);
  const walk = async (path: string, name: string, ancestors: readonly string[]): Promise<SideFile[]> => {
    if (!mayTravel(name) || (baseName(name) === PACKAGES_FOLDER && !takesPackages)) return [];
    const info = await unlessMissing(stat(path)).catch(logIgnored(`read ${path}`));
    if (!info) return [];
    const real = privates || info.isDirectory() ? await realPathOrSame(path) : path;
    if (privates && (isPrivate(privates, path) || isPrivate(privates, real))) return [];
    if (!info.isDirectory()) return info.isFile() ? [{ name, path }] : [];
    // A symlink to a folder above it would lead round in a circle.
    if (ancestors.includes(real)) return [];
    const children = await listFolder(path);
    return (
      await Promise.all(children.map((child) => walk(join(path, child), `${name}/${child}`, [...ancestors, real])))
    ).flat();
  };
  return walk(rootPath, rootName, []);
}

/** Paths by name. A side file whose name begins with one of the names lives under that name's path. */
export type SideFileRoots = Record<string, string>;

export async function sideFilesUnder(roots: SideFileRoots): Promise<SideFile[]> {
  return (await Promise.all(Object.entries(roots).map(([name, path]) => sideFilesAt(path, name)))).flat();
}

export function locateUnder(roots: SideFileRoots, name: string): string | null {
  const root = Object.entries(roots).find(([prefix]) => name === prefix || name.startsWith(`${prefix}/`));
  return root && isSafePath(name) ? join(root[1], name.slice(root[0].length)) : null;
}
