import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { isGitFolderName, isSafePath, isWithin, joinPath } from '../../../shared/model/repo-path';
import type { SideFile } from '../../../shared/model/side-file';
import type { Limits } from '../../../shared/model/spec';
import type { Terms } from '../../../shared/model/terms';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { HOME_PREFIX } from '../../agents/definition';
import { AGENT_DEFINITIONS, LOGIN_FILES } from '../../agents/registry';
import { sideFilesAt } from '../../agents/side-folders';
import { type CaptureOptions, checkFileCount } from '../../checkpoint/capture';
import type { RepoReading } from '../../checkpoint/read-repo';
import { readRepos } from '../../checkpoint/read-repos';
import type { Store } from '../../checkpoint/store';
import { ignoredPaths } from '../../checkpoint/survey';
import type { Settings } from '../../store/settings';
import { expandHome, listFolder, lstatIfExists, realPathOrSame, relativeInside } from '../../system/files';
import { requireNoInnerFolderInUse } from './inner-folders';

/** Where a handoff takes more, or less, than `git add` would. */
export interface FileSelection extends Required<Pick<CaptureOptions, 'leave'>> {
  alsoTake: string[];
  /** Files from the user's home, which go to the same place in the sandbox's. */
  homeFiles: SideFile[];
  ignored: string[];
}

async function filesUnder(root: string, path: string): Promise<string[]> {
  if (!(await lstatIfExists(join(root, path)))?.isDirectory()) return [path];
  const names = (await listFolder(join(root, path))).filter((name) => !isGitFolderName(name));
  const files: string[] = [];
  for (const name of names) for (const file of await filesUnder(root, joinPath(path, name))) files.push(file);
  return files;
}

async function homeFilesAt(path: string, lidhopHome: string): Promise<SideFile[]> {
  const name = relativeInside(await realPathOrSame(homedir()), path);
  if (!name)
    throw new LidhopError(
      'usage',
      `${path} is outside the repo and your home folder.`,
      'Copy it into the repo, or send it later with `lidhop cp`.',
    );
  const isFile = !(await lstatIfExists(path))?.isDirectory();
  const files =
    isFile && isEnvFile(name) ? [{ name: HOME_PREFIX + name, path }] : await sideFilesAt(path, HOME_PREFIX + name);
  await refuseLogins(
    files.map((file) => file.path),
    lidhopHome,
  );
  return files;
}

async function refuseLogins(paths: readonly string[], lidhopHome: string): Promise<void> {
  const folders = [homedir(), ...Object.values(AGENT_DEFINITIONS).map((agent) => agent.home())];
  const logins = await Promise.all(
    [...folders.flatMap((folder) => LOGIN_FILES.map((name) => join(folder, name))), join(lidhopHome, 'keys.json')].map(
      realPathOrSame,
    ),
  );
  for (const path of paths) {
    if (logins.includes(await realPathOrSame(path)))
      throw new LidhopError(
        'usage',
        `${path} holds a login or a model key, and those never move.`,
        'Leave it out of --include.',
      );
  }
}

/** A folder with too many files is refused here, before it is searched a second time. */
async function readReposToMove(root: string, store: Store, limits: Limits): Promise<RepoReading[]> {
  const repos = await readRepos(root, { store, mostFiles: limits.files });
  for (const { untracked } of repos) checkFileCount(untracked.length, limits);
  return repos;
}

/** `terms.include` holds paths from the repo's root, absolute ones, and ones from `~`. The repos are as they were read for this. */
export async function selectFiles(
  root: string,
  store: Store,
  terms: Terms,
  { limits, untrackedFileBytes }: Settings,
  lidhopHome: string,
): Promise<{ selection: FileSelection; repos: RepoReading[] }> {
  await requireNoInnerFolderInUse(lidhopHome, root);
  const named: string[] = [];
  const homeFiles: SideFile[] = [];
  for (const given of terms.include) {
    const absolute = resolve(root, expandHome(given));
    const path = join(await realPathOrSame(dirname(absolute)), basename(absolute));
    if (!(await lstatIfExists(path))) throw new LidhopError('no_such_file', `There is no ${absolute} to include.`);
    const inner = relativeInside(root, path);
    if (inner === null) homeFiles.push(...(await homeFilesAt(path, lidhopHome)));
    else if (inner === '' || isSafePath(inner)) named.push(inner);
    else throw new LidhopError('usage', `${given} is one of git’s own files.`, 'Leave it out of --include.');
  }

  const repos = await readReposToMove(root, store, limits);
  const ignored = (await Promise.all(repos.map(ignoredPaths))).flat();
  const namedFiles = (await Promise.all(named.map((path) => filesUnder(root, path)))).flat();
  const envFiles = terms.includeEnv ? ignored.filter((path) => !path.endsWith('/') && isEnvFile(path)) : [];
  const selection: FileSelection = {
    alsoTake: [...namedFiles, ...envFiles],
    homeFiles,
    ignored,
    leave({ path, tracked, size }) {
      // Naming a folder doesn't name the .env files in it.
      if (isEnvFile(path) && !terms.includeEnv && !named.includes(path)) return 'env';
      return !tracked && size > untrackedFileBytes && !named.some((folder) => isWithin(folder, path)) ? 'large' : null;
    },
  };
  return { selection, repos };
}
