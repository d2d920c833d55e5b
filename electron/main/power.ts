import { app as electron, BrowserWindow, powerMonitor, screen } from 'electron';
import type { App } from '../app/app';
import type { AppPowers } from '../guard/service';

/** Electron's own power events. They double the system adapter's where that works, and stand in where it doesn't. */
export function forwardPowerEvents(app: App): void {
  const sleep = async (): Promise<void> => app.running?.guard.sleep();
  powerMonitor.on('suspend', () => void sleep()).on('resume', () => app.wake());
  powerMonitor.on('shutdown', (event?: { preventDefault(): void }) => {
    event?.preventDefault();
    void sleep().finally(() => electron.quit());
  });
  // Windows tells windows, not programs, that it is shutting down.
  electron.on('browser-window-created', (_event, window) => window.on('session-end', () => void sleep()));
}

export const APP_POWERS: AppPowers = {
  // Not every system says which display is built in. There the adapter's own reading decides.
  hasOtherDisplay: () => screen.getAllDisplays().length > 1,
  makeWindow: () => new BrowserWindow({ show: false, skipTaskbar: true }),
};
