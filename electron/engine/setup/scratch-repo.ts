import { randomBytes } from 'node:crypto';
import { mkdtemp, realpath, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { removeGrant } from '../../store/grants';
import { removeHistory } from '../../store/history';
import { removeFolder } from '../../system/remove-folder';
import { run } from '../../system/run';

/** It keeps the agent busy on this computer, in whatever shell the agent has, and does nothing in a sandbox. */
export const PAUSE_COMMAND = 'git pause';
export const PAUSE_MARK = 'paused.txt';
const PAUSE_ALIAS = `!test -n "$LIDHOP_SANDBOX" || { echo >${PAUSE_MARK}; sleep 100; }`;

/** Not in any commit, so it reaches the agent only if uncommitted work moves. */
export const NOTE_FILE = 'note.txt';

export const randomWord = (kind: string): string => `${kind}-${randomBytes(3).toString('hex')}`;

/** In the home folder, where the user's real repos are. */
export const newScratchFolder = async (): Promise<string> => realpath(await mkdtemp(join(homedir(), 'lidhop-trial-')));

export async function fillScratchRepo(root: string, note: string): Promise<void> {
  const git = async (...args: string[]): Promise<void> => {
    const { code, stderr } = await run('git', args, { cwd: root });
    if (code !== 0) throw new LidhopError('git_failed', `git failed in a new repo: ${stderr.trim()}`);
  };
  const settings = [
    'user.name=Lidhop',
    'user.email=trial@lidhop.invalid',
    'commit.gpgSign=false',
    'core.hooksPath=none',
  ];
  await git('init', '--quiet', '--template=');
  await git('config', 'alias.pause', PAUSE_ALIAS);
  await writeFile(join(root, NOTE_FILE), 'nothing yet\n');
  await git('add', '--force', NOTE_FILE);
  await git(...settings.flatMap((setting) => ['-c', setting]), 'commit', '--quiet', '--message=Start');
  await writeFile(join(root, NOTE_FILE), `${note}\n`);
}

/** Also takes it out of the lists of returns, and of repos that agents may hand off. */
export async function removeScratchRepo(home: string, root: string): Promise<void> {
  await Promise.all([removeHistory(home, root), removeGrant(home, join(root, '.git'))]);
  await removeFolder(root);
}
