import { join } from 'node:path';
import { app as electron, dialog, Menu, shell } from 'electron';
import { shellEnv } from 'shell-env';
import { App } from '../app/app';
import { connectClient } from '../app/client';
import { defaultHome } from '../engine/engine';
import { stillArmed } from '../guard/service';
import { ignore, withTimeout } from '../system/async';
import { hasCommand, installCommand, writeLauncher } from '../system/launcher';
import { type Actions, actionsFor } from './actions';
import { HIDDEN_FLAG, launchesAtLogin, setLaunchAtLogin } from './login-item';
import { notify } from './notifications';
import { APP_POWERS, forwardPowerEvents } from './power';
import { createTray } from './tray';
import { MainWindow, registerPageScheme } from './window';

const SHELL_MS = 3000;
const FROM_SHELL = ['PATH', 'SSH_AUTH_SOCK', 'CLAUDE_CONFIG_DIR', 'CODEX_HOME', 'LIDHOP_HOME'];

/** Started from the desktop, the app lacks what the user's shell sets up. */
async function adoptShellEnvironment(): Promise<void> {
  if (process.env.TERM || process.platform === 'win32') return;
  const found = await withTimeout(shellEnv(), SHELL_MS, () => new Error('The shell is slow.')).catch(ignore);
  for (const name of FROM_SHELL) if (found?.[name]) process.env[name] = found[name];
}

/** Quitting disarms every standby first, or the sandboxes would take the silence for sleep. */
function disarmBeforeQuit(app: App): void {
  let closing: Promise<unknown> | undefined;
  let isClosed = false;
  electron.on('before-quit', (event) => {
    if (isClosed) return;
    event.preventDefault();
    closing ??= app
      .close()
      .then(async (armed) => {
        const { message, hint } = stillArmed(armed);
        if (armed.length > 0) await dialog.showMessageBox({ type: 'warning', title: 'Lidhop', message, detail: hint });
      })
      .finally(() => {
        isClosed = true;
        electron.quit();
      });
  });
}

async function start(): Promise<void> {
  await Promise.all([electron.whenReady(), adoptShellEnvironment()]);
  // macOS finds its editing shortcuts in the menu. Elsewhere the default one would take keys from the terminal.
  Menu.setApplicationMenu(
    process.platform === 'darwin'
      ? Menu.buildFromTemplate([{ role: 'appMenu' }, { role: 'editMenu' }, { role: 'windowMenu' }])
      : null,
  );
  const app = new App({
    ...APP_POWERS,
    facts: async () => ({ launchesAtLogin: await launchesAtLogin(), hasCommand: await hasCommand() }),
    setLaunchAtLogin,
    installCommand: () => installCommand(defaultHome()),
    openLink: (url) => shell.openExternal(url),
    quit: () => electron.quit(),
  });
  const window = new MainWindow(app);
  const client = connectClient(app, (event) => {
    if (event.kind === 'state') showInTray(event.state);
    if (event.kind === 'notice' && !window.isInFront) notify(event.notice, actions);
  });
  const actions: Actions = actionsFor(app, client, window);
  const showInTray = createTray(actions);
  showInTray(app.state);
  forwardPowerEvents(app);
  disarmBeforeQuit(app);
  app.start();
  writeLauncher(app.engine.home).catch(ignore);
  if (!process.argv.includes(HIDDEN_FLAG) && !electron.getLoginItemSettings().wasOpenedAtLogin) window.open();
  electron.on('second-instance', () => window.open()).on('activate', () => window.open());
  electron.on('window-all-closed', ignore);
}

electron.setPath('userData', join(defaultHome(), 'app'));
registerPageScheme();
if (electron.requestSingleInstanceLock()) void start();
else electron.quit();
