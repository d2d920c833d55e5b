// HFS+ ignores these code points when it compares names.
const INVISIBLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

/** True for every name that some file system reads as `.git`: any case, NTFS short names and streams. */
export function isGitFolderName(name: string): boolean {
  return /^(?:\.git|git~1)[. ]*(?::.*)?$/is.test(name.replace(INVISIBLE, ''));
}

/** Finds every unsafe path, and some safe ones. It spares most of a repo's paths the slower check. */
const MAY_BE_UNSAFE = /(?:^|[/\\])(?:[./]|$)|[~\0\u200c-\ufeff]/;

/** A relative path that stays inside its folder and out of git's own, on every system. */
export function isSafePath(path: string): boolean {
  if (!MAY_BE_UNSAFE.test(path)) return true;
  if (path.includes('\0') || path.split('/').some((name) => name === '' || name === '.')) return false;
  return !path.split(/[/\\]/).some((name) => name === '..' || isGitFolderName(name));
}

/** Gives the same text for names that macOS and Windows take for one file. */
export const foldName = (path: string): string => path.normalize('NFC').toLowerCase();

export function baseName(path: string): string {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
}

/** `a/b/c` gives `a` and `a/b`. */
export function parentsOf(path: string): string[] {
  const parents: string[] = [];
  for (let end = path.indexOf('/'); end > 0; end = path.indexOf('/', end + 1)) parents.push(path.slice(0, end));
  return parents;
}

/** Whether `path` is `folder` or lies under it. The empty folder is the root. */
export function isWithin(folder: string, path: string): boolean {
  return folder === '' || (path.startsWith(folder) && (path.length === folder.length || path[folder.length] === '/'));
}

export function joinPath(folder: string, path: string): string {
  return folder && path ? `${folder}/${path}` : folder || path;
}

/** `C:\Users\me` gives `/C/Users/me`. Other systems' absolute paths stay as they are. */
export const asPosixPath = (path: string): string =>
  /^[a-z]:[/\\]/i.test(path) ? `/${path.replace(':', '').replaceAll('\\', '/')}` : path;

/** An absolute path on the laptop, as a checkpoint's tree has it: `/Users/me/lib` gives `Users/me/lib`. */
export const treePathOf = (laptopPath: string): string => asPosixPath(laptopPath).slice(1);
