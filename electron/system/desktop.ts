import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { shellQuote } from '../../shared/text/shell-quote';
import { writePrivateFile } from './files';
import { findProgram } from './run';

/** Terminal programs in order of preference, each with the flags that come before the command to run. */
const LINUX_TERMINALS = {
  'xdg-terminal-exec': [],
  'x-terminal-emulator': ['-e'],
  'gnome-terminal': ['--'],
  ptyxis: ['--'],
  konsole: ['-e'],
  'xfce4-terminal': ['-x'],
  kitty: [],
  alacritty: ['-e'],
  foot: [],
  xterm: ['-e'],
};

/** Starts a program that is the user's from then on, and outlives Lidhop. */
async function launch([program = '', ...args]: string[], cwd?: string): Promise<void> {
  const child = spawn(program, args, { cwd, detached: true, stdio: 'ignore' });
  await once(child, 'spawn');
  child.unref();
}

export function openInBrowser(url: string): Promise<void> {
  const openers: Partial<Record<string, string[]>> = {
    darwin: ['open'],
    win32: ['rundll32', 'url.dll,FileProtocolHandler'],
  };
  return launch([...(openers[process.platform] ?? ['xdg-open']), url]);
}

/** Shows a notification from a process other than the app. Windows has no command for that. */
export function notifyDesktop(title: string, body: string): Promise<void> {
  const script = ['on run words', 'display notification (item 2 of words) with title (item 1 of words)', 'end run'];
  const program =
    process.platform === 'darwin' ? ['osascript', ...script.flatMap((line) => ['-e', line])] : ['notify-send'];
  return launch([...program, '--', title, body]);
}

/** The file that starts the app at login, on Linux. */
export const autostartFile = (): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'autostart', 'lidhop.desktop');

/** Runs a POSIX shell command in a new terminal window, by way of a script in `folder`. */
export async function runInTerminal(command: string, cwd: string, folder: string): Promise<void> {
  const script = join(folder, 'resume.command');
  const lines = [
    '#!/bin/sh',
    `cd ${shellQuote(cwd)} || exit`,
    `"\${SHELL:-sh}" -lic ${shellQuote(command)}`,
    'exec "${SHELL:-sh}" -l',
  ];
  await writePrivateFile(script, `${lines.join('\n')}\n`);
  await chmod(script, 0o700);
  if (process.platform === 'darwin') return launch(['open', script]);
  // Git for Windows, which Lidhop needs anyway, keeps its terminal next to the folder that is on the PATH.
  const git = process.platform === 'win32' ? await findProgram('git') : undefined;
  if (git) return launch([join(git, '..', '..', 'git-bash.exe'), script], cwd);
  for (const [name, flags] of Object.entries(LINUX_TERMINALS)) {
    const program = await findProgram(name);
    if (program) return launch([program, ...flags, script], cwd);
  }
  throw new LidhopError('host_missing_tool', 'No terminal program was found.', `Run this in one yourself: ${command}`);
}
