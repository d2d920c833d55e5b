import { rm } from 'node:fs/promises';
import { app } from 'electron';
import { autostartFile } from '../system/desktop';
import { exists, writePrivateFile } from '../system/files';

export const HIDDEN_FLAG = '--hidden';

const ownArguments = (): string[] => [...(app.isPackaged ? [] : [app.getAppPath()]), HIDDEN_FLAG];

/** A desktop entry has quoting of its own. It is unescaped twice, so each backslash is doubled again. */
const quoteForDesktopEntry = (word: string): string =>
  `"${word
    .replace(/["`$\\]/g, '\\$&')
    .replaceAll('\\', '\\\\')
    .replaceAll('%', '%%')}"`;

export async function launchesAtLogin(): Promise<boolean> {
  return process.platform === 'linux'
    ? exists(autostartFile())
    : app.getLoginItemSettings({ args: ownArguments() }).openAtLogin;
}

export async function setLaunchAtLogin(isOn: boolean): Promise<void> {
  if (process.platform !== 'linux') return app.setLoginItemSettings({ openAtLogin: isOn, args: ownArguments() });
  if (!isOn) return rm(autostartFile(), { force: true });
  const command = [process.env.APPIMAGE ?? process.execPath, ...ownArguments()].map(quoteForDesktopEntry).join(' ');
  await writePrivateFile(autostartFile(), `[Desktop Entry]\nType=Application\nName=Lidhop\nExec=${command}\n`);
}
