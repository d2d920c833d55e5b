import { realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { baseName, isSafePath } from '../../shared/model/repo-path';
import type { SideFile } from '../../shared/model/side-file';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { ignore } from '../system/async';
import { listFolder } from '../system/files';

const NEVER_TRAVELS = new Set(['node_modules', '__pycache__', '.venv', '.system', '.DS_Store']);

/** The file at `path`, or all the files under it. Symlinks are followed, since people keep these in dotfile repos. */
export async function sideFilesAt(path: string, name: string, above: readonly string[] = []): Promise<SideFile[]> {
  const info = await stat(path).catch(ignore);
  if (
    !info ||
    !isSafePath(name) ||
    isEnvFile(name) ||
    NEVER_TRAVELS.has(baseName(name)) ||
    name.endsWith('.lidhop-new')
  )
    return [];
  if (!info.isDirectory()) return info.isFile() ? [{ name, path }] : [];
  const real = await realpath(path);
  if (above.includes(real)) return [];
  const children = await listFolder(path);
  return (
    await Promise.all(children.map((child) => sideFilesAt(join(path, child), `${name}/${child}`, [...above, real])))
  ).flat();
}

/** Names that begin with a key of `roots` live under that key's path. */
export type SideFileRoots = Record<string, string>;

export async function sideFilesUnder(roots: SideFileRoots): Promise<SideFile[]> {
  return (await Promise.all(Object.entries(roots).map(([name, path]) => sideFilesAt(path, name)))).flat();
}

export function locateUnder(roots: SideFileRoots, name: string): string | null {
  const root = Object.entries(roots).find(([prefix]) => name === prefix || name.startsWith(`${prefix}/`));
  return root && isSafePath(name) ? join(root[1], name.slice(root[0].length)) : null;
}
