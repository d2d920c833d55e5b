import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { app as electron } from 'electron';
import type { Updater } from '../app/updates';
import { noop } from '../system/async';
import { logDebug } from '../system/debug-log';
import { exists } from '../system/files';

/** The system restarts the app after an update, and passes it no argument. This file tells it to open no window. */
const quietStartFile = (): string => join(electron.getPath('userData'), 'updated-unattended');

export async function wasUpdatedUnattended(): Promise<boolean> {
  if (!(await exists(quietStartFile()))) return false;
  await rm(quietStartFile());
  return true;
}

/** Undefined unless the app was packaged with a feed. */
export async function openUpdater(): Promise<Updater | undefined> {
  if (!electron.isPackaged || !(await exists(join(process.resourcesPath, 'app-update.yml')))) return undefined;
  const { autoUpdater, DebUpdater } = await import('electron-updater');
  autoUpdater.logger = { info: noop, warn: (text) => logDebug(`updater: ${String(text)}`), error: noop };
  // The app also quits at a shutdown, in the middle of a handoff.
  autoUpdater.autoInstallOnAppQuit = false;
  return {
    needsPassword: autoUpdater instanceof DebUpdater,
    async download() {
      const found = await autoUpdater.checkForUpdates();
      await found?.downloadPromise;
      return found?.isUpdateAvailable ? found.updateInfo.version : undefined;
    },
    async install(isUnattended) {
      if (isUnattended) await writeFile(quietStartFile(), '');
      await new Promise((resolve, reject) => {
        electron.once('before-quit', resolve);
        autoUpdater.once('error', reject);
        autoUpdater.quitAndInstall(true, true);
      }).catch(async (error: unknown) => {
        await rm(quietStartFile(), { force: true });
        throw error;
      });
    },
  };
}
