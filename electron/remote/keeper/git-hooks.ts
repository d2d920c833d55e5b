// Puts the laptop's git hooks into the sandbox's repo. They run for the agent's git, and never for the keeper's.
import { createHash } from 'node:crypto';
import { chmod, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type GitHooks, gitHooksOf, SENT_HOOKS_FOLDER } from '../../../shared/model/git-hooks';
import { shellQuote } from '../../../shared/text/shell-quote';
import { commandInSandbox } from '../../agents/command-needs';
import { pathInSandbox } from '../../agents/path-in-sandbox';
import { sideFilesAt } from '../../agents/side-folders';
import { git, tryGit } from '../../checkpoint/git/command';
import { replaceFile } from '../../checkpoint/side-files';
import { exists, readText, writeJson } from '../../system/files';
import { parseRow } from '../../system/json-rows';
import { commonGitFolder, type Keeper } from './keeper';

/** An interpreter such as /opt/homebrew/bin/python3 is looked for on the PATH instead. */
function withPortableInterpreter(script: Buffer): Buffer {
  const [line, path = '', options = ''] = /^#! *(\/(?!(?:usr\/)?bin\/)\S+)(.*)/.exec(script.toString('latin1')) ?? [];
  if (!line) return script;
  const portable = `#!/usr/bin/env ${options.trim() && '-S '}${basename(path)}${options}`;
  return Buffer.concat([Buffer.from(portable, 'latin1'), script.subarray(line.length)]);
}

/** What .git/hooks should hold, by path in it. */
async function hookFiles(keeper: Keeper, { sentHooks, hookCommands }: GitHooks): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>();
  for (const entry of sentHooks)
    for (const { name, path } of await sideFilesAt(join(keeper.layout.home, SENT_HOOKS_FOLDER, entry), entry))
      files.set(name, withPortableInterpreter(await readFile(path)));
  for (const [name, command] of Object.entries(hookCommands)) {
    const there = commandInSandbox(command, (path) => pathInSandbox(keeper, path));
    files.set(name, Buffer.from(`#!/bin/sh\nexec ${shellQuote(...there)} "$@"\n`));
  }
  return files;
}

/** Writes only what has changed on the laptop, since the set-up command may have installed a hook's Linux version. */
export async function installGitHooks(keeper: Keeper): Promise<void> {
  const gitFolder = await commonGitFolder(keeper);
  if (!(await exists(join(gitFolder, 'HEAD')))) return;
  const files = await hookFiles(keeper, gitHooksOf(keeper.spec));
  const record = join(gitFolder, 'lidhop-hooks.json');
  const installed = parseRow((await readText(record)) ?? '') ?? {};
  const hashes: Record<string, string> = {};
  for (const [name, content] of files) {
    hashes[name] = createHash('sha256').update(content).digest('hex');
    if (installed[name] !== hashes[name]) await replaceFile(join(gitFolder, 'hooks', name), [content], 0o755);
  }
  const gone = Object.keys(installed).filter((name) => !files.has(name));
  for (const name of gone) await rm(join(gitFolder, 'hooks', name), { force: true });
  if (files.size + gone.length > 0) await writeJson(record, hashes);
}

/**
 * Turns off each hook that runs one of the `missing` programs, since it would refuse every commit, and turns the others on.
 * The user is asked whether to go without it.
 */
export async function enableOnlyRunnableGitHooks(keeper: Keeper, missing: readonly string[]): Promise<void> {
  const folder = join(await commonGitFolder(keeper), 'hooks');
  let isAnyOff = false;
  for (const [name, programs] of Object.entries(gitHooksOf(keeper.spec).hookPrograms)) {
    if (!(await exists(join(folder, name)))) continue;
    const isOff = programs.some((program) => missing.includes(program));
    await chmod(join(folder, name), isOff ? 0o644 : 0o755);
    isAnyOff ||= isOff;
  }
  // The set-up command may have pointed git at the hooks' own folder, as Husky's does. The other hooks still run from here.
  const repo = { cwd: keeper.layout.repo };
  if (isAnyOff && (await tryGit(repo, ['config', '--local', 'core.hooksPath'])).code === 0)
    await git(repo, ['config', '--local', '--unset-all', 'core.hooksPath']);
}
