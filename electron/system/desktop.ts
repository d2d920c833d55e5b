import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { shellQuote } from '../../shared/text/shell-quote';
import { finishesWithin } from './async';
import { exists, writePrivateFile } from './files';
import { findProgram, run } from './run';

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

/** A terminal that can't open, as with no display, exits well within this. */
const TERMINAL_FAILS_WITHIN_MS = 1500;
const NOTIFIER_TIMEOUT_MS = 10_000;

/** Starts a program that is the user's from then on, and outlives Lidhop. */
async function launch([program = '', ...args]: string[], cwd?: string): Promise<ChildProcess> {
  const child = spawn(program, args, { cwd, detached: true, stdio: 'ignore' });
  await once(child, 'spawn');
  child.unref();
  return child;
}

export async function openInBrowser(url: string): Promise<void> {
  const openers: Partial<Record<string, string[]>> = {
    darwin: ['open'],
    win32: ['rundll32', 'url.dll,FileProtocolHandler'],
  };
  await launch([...(openers[process.platform] ?? ['xdg-open']), url]);
}

/** Linux's notification servers read the body as markup. */
export const notificationBody = (text: string, platform: string = process.platform): string =>
  platform === 'linux' ? plainText(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;') : plainText(text);

export function notifierCommand(title: string, body: string, platform: string = process.platform): string[] {
  const script = ['on run argv', 'display notification (item 2 of argv) with title (item 1 of argv)', 'end run'];
  const program = platform === 'darwin' ? ['osascript', ...script.flatMap((line) => ['-e', line])] : ['notify-send'];
  return [...program, '--', plainLine(title), notificationBody(body, platform)];
}

/** Shows a notification by the system's own command. Windows has none. */
export async function notifyDesktop(title: string, body: string): Promise<void> {
  const [program = '', ...args] = notifierCommand(title, body);
  const { code, stderr } = await run(program, args, { timeoutMs: NOTIFIER_TIMEOUT_MS });
  if (code !== 0) throw new Error(`${program} failed: ${stderr.trim()}`);
}

/** The file that starts the app at login, on Linux. */
export const autostartFile = (): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'autostart', 'lidhop.desktop');

/** The command that runs a script in a new terminal window. */
async function terminalFor(script: string): Promise<string[] | undefined> {
  if (process.platform === 'darwin') return ['open', script];
  // Git for Windows, which Lidhop needs anyway, keeps its terminal next to the folder that is on the PATH.
  const git = process.platform === 'win32' ? await findProgram('git') : undefined;
  if (git) return [join(git, '..', '..', 'git-bash.exe'), script];
  for (const [name, flags] of Object.entries(LINUX_TERMINALS)) {
    const program = await findProgram(name);
    if (program) return [program, ...flags, script];
  }
  return undefined;
}

/** Runs a POSIX shell command in a new terminal window, by way of a script in `folder`. */
export async function runInTerminal(command: string, cwd: string, folder: string): Promise<void> {
  const failure = (message: string): Error =>
    new LidhopError('no_terminal', message, `Run this in one yourself: \`${command}\``);
  if (!(await exists(cwd)))
    throw new LidhopError('repo_missing', `${cwd} is gone.`, 'Put the folder back, and try again.');
  const script = join(folder, 'resume.command');
  const lines = [
    '#!/bin/sh',
    `cd ${shellQuote(cwd)} || exit`,
    `"\${SHELL:-sh}" -lic ${shellQuote(command)}`,
    'exec "${SHELL:-sh}" -l',
  ];
  await writePrivateFile(script, `${lines.join('\n')}\n`);
  await chmod(script, 0o700);
  const terminal = await terminalFor(script);
  if (!terminal) throw failure('No terminal program was found.');
  const child = await launch(terminal, cwd);
  await finishesWithin(once(child, 'exit'), TERMINAL_FAILS_WITHIN_MS);
  if (child.exitCode || child.signalCode) throw failure(`The terminal did not open: ${terminal[0] ?? ''} failed.`);
}
