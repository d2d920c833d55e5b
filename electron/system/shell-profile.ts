// The line in the user's shell start-up file that makes plain `claude` and `codex` follow their sessions.
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { shellQuote } from '../../shared/text/shell-quote';
import { readText, unlessMissing } from './files';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;
export type ShellName = (typeof SHELLS)[number];

const MARK = '# Added by Lidhop';

/** Undefined if it is not one that Lidhop knows. */
export const usersShell = (): ShellName | undefined =>
  SHELLS.find((name) => name === basename(process.env.SHELL ?? ''));

export function profileOf(shell: ShellName, platform = process.platform): string {
  const { ZDOTDIR, XDG_CONFIG_HOME } = process.env;
  if (shell === 'zsh') return join(ZDOTDIR || homedir(), '.zshrc');
  if (shell === 'fish') return join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'fish', 'config.fish');
  if (platform !== 'darwin') return join(homedir(), '.bashrc');
  // A Mac's terminals start a login shell, which reads only the first of these that exists.
  const files = ['.bash_profile', '.bash_login', '.profile'].map((name) => join(homedir(), name));
  return files.find((file) => existsSync(file)) ?? join(homedir(), '.bash_profile');
}

const initCommand = (shell: ShellName): string =>
  shell === 'fish' ? 'lidhop shell-init fish | source' : `eval "$(lidhop shell-init ${shell})"`;

/** The start-up file and its line, for a user who adds that themselves. */
export const shellInitLine = (shell: ShellName): string =>
  `${profileOf(shell).replace(homedir(), '~')}: ${initCommand(shell)}`;

export async function hasShellInit(shell: ShellName): Promise<boolean> {
  return /^[^#\n]*lidhop["']? +shell-init/m.test((await readText(profileOf(shell))) ?? '');
}

/** Only ever appends. `commandFolder` is added to the PATH first, for a `lidhop` that the shell would not find. */
export async function addShellInit(shell: ShellName, commandFolder?: string): Promise<void> {
  if (await hasShellInit(shell)) return;
  const file = profileOf(shell);
  const folder = commandFolder && shellQuote(commandFolder);
  const lines = [
    folder && (shell === 'fish' ? `set -gx PATH $PATH ${folder}` : `export PATH="$PATH":${folder}`),
    shell === 'fish'
      ? `if type -q lidhop; ${initCommand(shell)}; end`
      : `if command -v lidhop >/dev/null; then ${initCommand(shell)}; fi`,
  ];
  await mkdir(dirname(file), { recursive: true });
  await appendFile(file, `\n${lines.flatMap((line) => (line ? `${line} ${MARK}\n` : [])).join('')}`);
}

/** Takes out the lines that `addShellInit` wrote, and leaves every other byte, and a symlink, as it is. */
export async function removeShellInit(): Promise<void> {
  for (const file of SHELLS.map((shell) => profileOf(shell))) {
    const text = await unlessMissing(readFile(file, 'latin1'));
    if (text?.includes(MARK)) await writeFile(file, text.replace(new RegExp(`^.* ${MARK}\r?\n?`, 'gm'), ''), 'latin1');
  }
}
