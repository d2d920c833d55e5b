// What Lidhop makes of a folder, on real repos.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { git, GitError } from '../../electron/checkpoint/git/command';
import { locateRepo } from '../../electron/checkpoint/git/locate';
import { porcelain } from '../../electron/checkpoint/git/porcelain';
import {
  checkedOutBranches,
  commonGitDir,
  findRepo,
  isCleanCheckout,
  listRefs,
  repoRootOf,
} from '../../electron/checkpoint/git/queries';
import { findProgram } from '../../electron/system/run';

const IS_WINDOWS = process.platform === 'win32';
const newFolder = () => mkdtempSync(join(tmpdir(), 'git-'));
const runGit = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.test', ...args], { cwd, stdio: 'pipe' });

function emptyRepo(...flags) {
  const folder = newFolder();
  runGit(folder, 'init', '-q', '-b', 'main', ...flags);
  return folder;
}

function newRepo(...flags) {
  const folder = emptyRepo(...flags);
  runGit(folder, 'commit', '-q', '--allow-empty', '-m', 'Start');
  return folder;
}

function withFile(folder, path, text, mode) {
  writeFileSync(join(folder, path), text, { mode });
  return folder;
}

/** Puts a shell script called git first on the PATH. */
const replaceGit = (script) =>
  vi.stubEnv('PATH', withFile(newFolder(), 'git', `#!/bin/sh\n${script}\n`, 0o755) + delimiter + process.env.PATH);

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

test('a working tree is found from a folder inside it, with its object format', async () => {
  const root = newRepo('--object-format=sha256');
  mkdirSync(join(root, 'src'));
  expect(await locateRepo(join(root, 'src'))).toEqual({ kind: 'working-tree', root });
  expect(await findRepo(join(root, 'src'))).toEqual({ root, format: 'sha256' });
});

test.skipIf(IS_WINDOWS)('a root keeps its odd name, and is found through a symlink', async () => {
  const parent = newFolder();
  const root = join(parent, 'two\nlines é ');
  runGit(parent, 'init', '-q', root);
  symlinkSync(root, join(parent, 'link'));
  expect(await repoRootOf(join(parent, 'link'))).toBe(root);
});

test.each([
  ['a repo’s .git folder', 'not-a-repo', 'is one of git’s own folders', () => join(emptyRepo(), '.git')],
  ['a bare repo', 'bare', 'is in a bare repo', () => emptyRepo('--bare')],
  ['a folder that is gone', 'missing-folder', 'There is no folder', () => join(newFolder(), 'gone')],
  ['a file', 'missing-folder', 'There is no folder', () => join(withFile(newFolder(), 'file', ''), 'file')],
])('%s has no working tree (%s)', async (_name, kind, words, make) => {
  const folder = make();
  expect([(await locateRepo(folder)).kind, await repoRootOf(folder)]).toEqual([kind, undefined]);
  await expect(findRepo(folder)).rejects.toMatchObject({ code: 'not_a_repo', message: expect.stringContaining(words) });
});

function orphanedWorktree() {
  const main = newRepo();
  const worktree = join(newFolder(), 'linked');
  runGit(main, 'worktree', 'add', '-q', worktree);
  rmSync(main, { recursive: true });
  return worktree;
}

test.each([
  ['a damaged config', /bad config line 1/, () => withFile(newRepo(), '.git/config', '[[')],
  ['a worktree whose main repo is gone', /not a git repository: /, orphanedWorktree],
])('%s is a failure in git’s own words, not "no repo"', async (_name, words, make) => {
  const folder = make();
  const error = { code: 'git_failed', command: 'rev-parse', exitCode: 128, message: expect.stringMatching(words) };
  expect(await locateRepo(folder)).toMatchObject({ kind: 'failed', error });
  await expect(repoRootOf(folder)).rejects.toMatchObject(error);
  await expect(findRepo(folder)).rejects.toMatchObject(error);
});

test.skipIf(IS_WINDOWS)('a repo that another user owns is refused, with a command that fixes it', async () => {
  const repo = newRepo();
  // Only root could really give the repo away. This variable makes the real git act as if that had happened.
  replaceGit(`GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec '${await findProgram('git')}' "$@"`);
  expect(await locateRepo(repo)).toEqual({ kind: 'unsafe-ownership', repo });
  const { code, hint } = await repoRootOf(repo).catch((error) => error);
  expect(code).toBe('git_failed');
  execFileSync('sh', ['-c', hint.split('run: ')[1]], { cwd: tmpdir() });
  expect(await repoRootOf(repo)).toBe(repo);
});

test('a missing git is named', async () => {
  const repo = newRepo();
  vi.stubEnv('PATH', newFolder());
  expect(await locateRepo(repo)).toEqual({ kind: 'no-git' });
  await expect(repoRootOf(repo)).rejects.toMatchObject({ code: 'git_failed', hint: 'Install git 2.31 or later.' });
});

test.skipIf(IS_WINDOWS).each(['exit 1', 'kill -9 $$'])('a git that fails silently (%s) has failed', async (script) => {
  const repo = newRepo();
  replaceGit(script);
  expect((await locateRepo(repo)).kind).toBe('failed');
  await expect(isCleanCheckout(repo)).rejects.toBeInstanceOf(GitError);
});

test('a repo with no commit is told from one whose branch is damaged', async () => {
  const root = emptyRepo('--object-format=sha256');
  expect(await findRepo(root)).toEqual({ root, format: 'sha256' });
  await expect(findRepo(withFile(newRepo(), '.git/refs/heads/main', 'junk'))).rejects.toBeInstanceOf(GitError);
});

test('a failed command is a GitError with its subcommand and exit code', async () => {
  const args = ['update-ref', 'refs/heads/a..b', 'HEAD'];
  const repo = newRepo();
  for (const run of [git, porcelain]) {
    const error = await run({ cwd: repo }, args).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(GitError);
    expect(error).toMatchObject({ code: 'git_failed', command: 'update-ref', exitCode: 128 });
    expect(error.message).toMatch(/^git update-ref failed: fatal: /);
  }
});

test('branches and worktrees are listed', async () => {
  const repo = newRepo();
  const worktree = join(newFolder(), 'linked');
  runGit(repo, 'worktree', 'add', '-q', '-b', 'side', worktree);
  runGit(repo, 'branch', 'idle');
  const names = [...(await listRefs({ cwd: repo }, 'refs/heads')).keys()];
  expect(names).toEqual(['refs/heads/idle', 'refs/heads/main', 'refs/heads/side']);
  expect(await checkedOutBranches({ cwd: repo })).toEqual(['refs/heads/main', 'refs/heads/side']);
  expect(await commonGitDir(worktree)).toBe(join(repo, '.git'));
});

test('another repo’s variables are dropped, and the user’s own settings and variables pass', async () => {
  const repo = withFile(newRepo(), 'notes.txt', '');
  expect(await isCleanCheckout(repo)).toBe(false);
  const settings = withFile(newFolder(), 'config', '[status]\nshowUntrackedFiles = no\n');
  const other = newRepo();
  const variables = {
    GIT_DIR: join(other, '.git'),
    GIT_WORK_TREE: other,
    EDITOR: 'vi',
    PAGER: 'less',
    SSH_ASKPASS: 'x',
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  vi.stubEnv('GIT_CONFIG_GLOBAL', join(settings, 'config'));
  expect([await repoRootOf(repo), await isCleanCheckout(repo)]).toEqual([repo, true]);
});

test.skipIf(IS_WINDOWS)('no query runs the repo’s fsmonitor hook', async () => {
  const repo = withFile(newRepo(), '.git/hook', '#!/bin/sh\ntouch .git/ran\n', 0o755);
  runGit(repo, 'config', 'core.fsmonitor', '.git/hook');
  await findRepo(repo);
  expect([await isCleanCheckout(repo), existsSync(join(repo, '.git/ran'))]).toEqual([true, false]);
  runGit(repo, 'status');
  expect(existsSync(join(repo, '.git/ran'))).toBe(true);
});

test('a query with no output waits for no timer', async () => {
  const repo = newRepo();
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  expect((await listRefs({ cwd: repo }, 'refs/lidhop')).size).toBe(0);
  expect(vi.getTimerCount()).toBe(0);
});
