import { chmod, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { shellQuote } from '../../shared/text/shell-quote';
import { exists, readText, writePrivateFile } from './files';
import { searchPath } from './program-path';
import { findProgram } from './run';

// Agents and shells start Lidhop through a small script in its own folder, which each start of the app brings up to
// date. So what is written in their settings outlives an upgrade or a move.

/** How to start the command line of the Lidhop that is running now. */
export interface CliLaunch {
  command: string[];
  /** The program is Electron, which runs as Node when told to. */
  isElectron: boolean;
}

const MARK = 'Written by Lidhop';

export function ownLaunch(): CliLaunch {
  const cli = join(__dirname, 'lidhop.cjs');
  const isElectron = process.versions.electron !== undefined;
  const { APPIMAGE: image, APPDIR: mount } = process.env;
  if (!isElectron || !image || !mount) return { command: [process.execPath, cli], isElectron };
  // An AppImage is mounted at a new place each time.
  const script = `process.argv.splice(1, 0, 'lidhop'); require(process.env.APPDIR + ${JSON.stringify(cli.slice(mount.length))})`;
  return { command: [image, '-e', script, '--'], isElectron };
}

/** How to start this release's `lidhop` with these arguments. */
export function ownCommand(...words: string[]): { program: string; args: string[]; env: NodeJS.ProcessEnv } {
  const { command, isElectron } = ownLaunch();
  const env = { ...process.env, ...(isElectron && { ELECTRON_RUN_AS_NODE: '1' }) };
  return { program: command[0] ?? '', args: [...command.slice(1), ...words], env };
}

export function launcherScript(
  { command, isElectron }: CliLaunch,
  platform: string = process.platform,
  profile = homedir(),
): string {
  if (platform !== 'win32')
    return `#!/bin/sh\n# ${MARK}\n${isElectron ? 'ELECTRON_RUN_AS_NODE=1 ' : ''}exec ${shellQuote(...command)} "$@"\n`;
  // cmd.exe reads a script in the console's code page, which would garble a user's name such as José.
  const words = command
    .map((word) => {
      const isInProfile = word.startsWith(`${profile}\\`);
      return `"${isInProfile ? '%USERPROFILE%' : ''}${word.slice(isInProfile ? profile.length : 0).replaceAll('%', '%%')}"`;
    })
    .join(' ');
  return [
    '@echo off',
    `rem ${MARK}`,
    'setlocal',
    ...(isElectron ? ['set ELECTRON_RUN_AS_NODE=1'] : []),
    `${words} %*`,
    '',
  ].join('\r\n');
}

const FILE_NAME = process.platform === 'win32' ? 'lidhop.cmd' : 'lidhop';
export const launcherFile = (home: string): string => join(home, 'bin', FILE_NAME);

async function writeScript(path: string, launch: CliLaunch): Promise<void> {
  if ((await readText(path)) === launcherScript(launch)) return;
  await writePrivateFile(path, launcherScript(launch));
  await chmod(path, 0o700);
}

export const writeLauncher = (home: string): Promise<void> => writeScript(launcherFile(home), ownLaunch());

/** After an upgrade or a move, the first command points the agents' entries at this Lidhop. */
export async function refreshLauncher(home: string): Promise<void> {
  if (await exists(launcherFile(home))) await writeLauncher(home);
}

/** Where the `lidhop` command is installed. These folders are on most users' PATH, and need no administrator. */
const commandFile = (): string =>
  process.platform === 'win32'
    ? join(process.env.LOCALAPPDATA ?? homedir(), 'Microsoft', 'WindowsApps', FILE_NAME)
    : join(homedir(), '.local', 'bin', FILE_NAME);

const isOurs = async (path: string): Promise<boolean> => (await readText(path))?.includes(MARK) ?? false;

export const hasCommand = async (): Promise<boolean> =>
  (await exists(commandFile())) || (await findProgram('lidhop')) !== undefined;

/** Puts `lidhop` on the PATH. Returns a sentence for the user. */
export async function installCommand(home: string): Promise<string> {
  const path = commandFile();
  if ((await exists(path)) && !(await isOurs(path)))
    throw new LidhopError('busy', `${path} is not Lidhop’s to replace.`, 'Remove it first.');
  await writeLauncher(home);
  await writeScript(path, { command: [launcherFile(home)], isElectron: false });
  return searchPath().includes(dirname(path))
    ? `Installed ${path}.`
    : `Installed ${path}. Add ${dirname(path)} to your PATH.`;
}

/** Installs `lidhop` if need be. Returns its folder, if that is not on the PATH. */
export async function ensureCommand(home: string): Promise<string | undefined> {
  if (await findProgram('lidhop')) return undefined;
  await installCommand(home);
  return searchPath().includes(dirname(commandFile())) ? undefined : dirname(commandFile());
}

export async function removeCommand(): Promise<void> {
  if (await isOurs(commandFile())) await rm(commandFile());
}
