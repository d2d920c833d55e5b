import { SETUP_FILES, type ProjectFolder } from '../../shared/model/project-folder';
import { joinPath } from '../../shared/model/repo-path';
import { detectSetup, type SetupCommand } from '../../shared/rules/repo-setup';
import { checkIgnore } from '../checkpoint/git/check-ignore';
import { hasGitFiles } from '../checkpoint/git/plain-folders';
import { findProjectFolders } from '../system/project-folders';
import { hookManagersOf } from './git-hooks';

/** An ignored file doesn't travel, so the sandbox has nothing to install from. In the root it may be named with --include. */
async function withoutIgnored(root: string, folders: ProjectFolder[]): Promise<ProjectFolder[]> {
  const filesOf = (folder: ProjectFolder): string[] =>
    folder.path ? SETUP_FILES.filter((file) => folder.has(file)).map((file) => joinPath(folder.path, file)) : [];
  const files = folders.flatMap(filesOf);
  if (files.length === 0 || !(await hasGitFiles(root))) return folders;
  const { ignored } = await checkIgnore({ cwd: root }, files);
  return folders.map((folder) => {
    const travels = (file: string): boolean => !ignored.has(joinPath(folder.path, file));
    return {
      path: folder.path,
      has: (file) => travels(file) && folder.has(file),
      text: (file) => (travels(file) ? folder.text(file) : undefined),
      data: (file) => (travels(file) ? folder.data(file) : undefined),
    };
  });
}

/** The set-up of the repo at `root`. `ownCommand` is the one in its .lidhop.json. */
export async function detectSetupIn(root: string, ownCommand?: string): Promise<SetupCommand | null> {
  return detectSetup(
    await withoutIgnored(root, await findProjectFolders(root)),
    ownCommand,
    await hookManagersOf(root),
  );
}
