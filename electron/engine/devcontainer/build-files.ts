// The files that building a repo's devcontainer takes. They come from the checkpoint, so nothing goes that the preview left behind.
import { join, posix } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { isWithin, joinPath, parentsOf } from '../../../shared/model/repo-path';
import { MODE, type Tree, type TreeEntry } from '../../../shared/model/tree';
import type { DevcontainerConfig } from '../../../shared/rules/devcontainer/config';
import { contextPaths, parseDockerfile } from '../../../shared/rules/devcontainer/dockerfile';
import type { Capture } from '../../checkpoint/capture';
import { readBlob } from '../../checkpoint/store';
import { decodeText, realPathOrSame, relativeInside } from '../../system/files';

export interface BuildFiles {
  /** By the paths that the configuration uses, even where those lead through a symlink. */
  tree: Tree;
  /** The Dockerfile as plain UTF-8, and the context, which may have no file. */
  dockerfile?: { path: string; text: string; context: string };
}

const outside = (what: string): LidhopError =>
  new LidhopError('bad_settings', `its ${what} is outside the repo.`, 'Move that into the repo.');

/** A path of devcontainer.json's, which is in `folder`, as a path in the repo. */
function repoPath(folder: string, typed: string, what: string): string {
  const [, fromRoot] = /^\$\{localWorkspaceFolder\}(.*)$/s.exec(typed) ?? [];
  const path = posix
    .join(...(fromRoot === undefined ? [folder || '.', typed] : ['.', fromRoot]))
    .replace(/^\.\/?$|\/$/, '');
  if (posix.isAbsolute(typed) || isWithin('..', path) || path.includes('${')) throw outside(what);
  return path;
}

/** The files at or under `path`. */
export async function filesAt(root: string, { checkpoint }: Capture, path: string, what: string): Promise<Tree> {
  const real = relativeInside(root, await realPathOrSame(join(root, path)));
  if (real === null) throw outside(what);
  const files = [...checkpoint.work].filter(([name, { mode }]) => isWithin(real, name) && mode !== MODE.submodule);
  return new Map(files.map(([name, entry]) => [joinPath(path, name.slice(real.length).replace(/^\//, '')), entry]));
}

export async function buildFilesOf(
  root: string,
  capture: Capture,
  configFile: string,
  { build, features = {} }: DevcontainerConfig,
): Promise<BuildFiles> {
  const folder = parentsOf(configFile).at(-1) ?? '';
  const tree: Tree = new Map();
  const add = (files: Iterable<[string, TreeEntry]>): void => {
    for (const [path, entry] of files) tree.set(path, entry);
  };
  for (const id of Object.keys(features).filter((name) => /^[./]/.test(name)))
    add(await filesAt(root, capture, repoPath(folder, id, `feature ${id}`), `feature ${id}`));
  if (build?.dockerfile === undefined) return { tree };

  const path = repoPath(folder, build.dockerfile, 'Dockerfile');
  const context = repoPath(folder, build.context ?? '.', 'build context');
  const entry = (await filesAt(root, capture, path, 'Dockerfile')).get(path);
  if (!entry)
    throw new LidhopError('bad_settings', `${path} is missing, or stays behind.`, 'Add it, or name it with --include.');
  const text = decodeText(await readBlob(capture.store, entry.oid));
  // Only what the Dockerfile copies is sent, so that an edit elsewhere in the repo needs no new build.
  const wanted = [...contextPaths(parseDockerfile(text)), '.dockerignore', '.containerignore'].map((source) => {
    const [start = '', pattern] = posix
      .join('/', source)
      .slice(1)
      .split(/([*?])/);
    const prefix = joinPath(context, start.replace(/\/$/, ''));
    return (name: string): boolean =>
      pattern ? name.startsWith(prefix) : isWithin(prefix, name) || isWithin(name, prefix);
  });
  add(
    [...(await filesAt(root, capture, context, 'build context'))].filter(([name]) => wanted.some((test) => test(name))),
  );
  return { tree, dockerfile: { path, text, context } };
}
