import { app as electron, BrowserWindow, powerMonitor, screen } from 'electron';
import type { App } from '../app/app';
import type { AppPowers } from '../guard';

/** Passes on Electron's power events. They repeat those of power/ where that works, and replace them where it doesn't. */
export function forwardPowerEvents(app: App): void {
  const sleep = async (): Promise<void> => app.runningGuard?.guard.sleep();
  powerMonitor.on('suspend', () => void sleep()).on('resume', () => app.wake());
  powerMonitor.on('shutdown', (event?: { preventDefault(): void }) => {
    event?.preventDefault();
    void sleep().finally(() => electron.quit());
  });
  // Windows tells windows, not programs, that it is shutting down.
  electron.on('browser-window-created', (_event, window) => window.on('session-end', () => void sleep()));
}

export const APP_POWERS: AppPowers = {
  // Not every system says which display is built in. On those that don't, power/ decides by its own reading.
  hasOtherDisplay: () => screen.getAllDisplays().length > 1,
  makeWindow: () => new BrowserWindow({ show: false, skipTaskbar: true }),
};
