import { realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { baseName, isSafePath } from '../../shared/model/repo-path';
import type { SideFile } from '../../shared/model/side-file';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { logIgnored } from '../system/debug-log';
import { listFolder, unlessMissing } from '../system/files';

const NEVER_TRAVELS = new Set(['node_modules', '__pycache__', '.venv', '.system', '.DS_Store']);

/** A name that ends in `.lidhop-new` is a file that Lidhop is still writing. */
const mayTravel = (name: string): boolean =>
  isSafePath(name) && !isEnvFile(name) && !NEVER_TRAVELS.has(baseName(name)) && !name.endsWith('.lidhop-new');

/** The file at `path`, or all the files under it. Symlinks are followed, since people keep these in dotfile repos. */
export async function sideFilesAt(path: string, name: string, ancestors: readonly string[] = []): Promise<SideFile[]> {
  const info = await unlessMissing(stat(path)).catch(logIgnored(`read ${path}`));
  if (!info || !mayTravel(name)) return [];
  if (!info.isDirectory()) return info.isFile() ? [{ name, path }] : [];
  const real = await realpath(path);
  // A symlink to a folder above it would lead round in a circle.
  if (ancestors.includes(real)) return [];
  const children = await listFolder(path);
  return (
    await Promise.all(children.map((child) => sideFilesAt(join(path, child), `${name}/${child}`, [...ancestors, real])))
  ).flat();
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
