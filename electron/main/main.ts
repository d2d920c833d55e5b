import { join } from 'node:path';
import { app as electron, dialog, Menu, shell } from 'electron';
import { App } from '../app/app';
import { connectClient } from '../app/client';
import { Updates } from '../app/updates';
import { defaultHome } from '../engine';
import { stillArmed } from '../guard';
import { noop } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { hasCommand, installCommand, writeLauncher } from '../system/launcher';
import { actionsFor, type TrayActions } from './actions';
import { HIDDEN_FLAG, launchesAtLogin, setLaunchAtLogin } from './login-item';
import { notify, withdrawAllBut } from './notifications';
import { APP_POWERS, forwardPowerEvents } from './power';
import { adoptShellEnvironment } from './shell-environment';
import { createTray } from './tray';
import { openUpdater, wasUpdatedUnattended } from './updater';
import { MainWindow, registerPageScheme } from './window';

/** Quitting disarms every standby first, or the sandboxes would take the silence for sleep. */
function disarmBeforeQuit(app: App): void {
  let closing: Promise<unknown> | undefined;
  let isClosed = false;
  electron.on('before-quit', (event) => {
    if (isClosed) return;
    event.preventDefault();
    closing ??= app
      .close()
      .then(async (armedRepos) => {
        const { message, hint } = stillArmed(armedRepos);
        if (armedRepos.length > 0)
          await dialog.showMessageBox({ type: 'warning', title: 'Lidhop', message, detail: hint });
      })
      .finally(() => {
        isClosed = true;
        electron.quit();
      });
  });
}

async function start(): Promise<void> {
  await Promise.all([electron.whenReady(), adoptShellEnvironment()]);
  // macOS finds its editing shortcuts in the menu. Elsewhere the default menu would take keys from the terminal.
  Menu.setApplicationMenu(
    process.platform === 'darwin'
      ? Menu.buildFromTemplate([{ role: 'appMenu' }, { role: 'editMenu' }, { role: 'windowMenu' }])
      : null,
  );
  const updater = await openUpdater().catch(logIgnored('set updates up'));
  const app: App = new App({
    ...APP_POWERS,
    facts: async () => ({
      launchesAtLogin: await launchesAtLogin(),
      hasCommand: await hasCommand(),
      update: updates?.ready ?? null,
    }),
    setLaunchAtLogin,
    installCommand: () => installCommand(defaultHome()),
    installUpdate: async () => updates?.install(),
    openLink: (url) => shell.openExternal(url),
    quit: () => electron.quit(),
  });
  const window = new MainWindow(app);
  const updates = updater && new Updates(app, updater, () => window.isOpen);
  const client = connectClient(app, (event) => {
    if (event.kind === 'state') {
      showInTray(event.state);
      withdrawAllBut(event.state.notices);
    }
    if (event.kind === 'notice' && !window.isInFront) notify(event.notice, actions);
  });
  const actions: TrayActions = actionsFor(app, client, window);
  const showInTray = createTray(actions);
  showInTray(app.state);
  forwardPowerEvents(app);
  disarmBeforeQuit(app);
  app.start();
  updates?.start();
  writeLauncher(app.engine.home).catch(logIgnored('write the launcher'));
  electron.on('second-instance', () => window.open()).on('activate', () => window.open());
  // Without a listener, Electron would quit when the window closes.
  electron.on('window-all-closed', noop);
  const startsHidden = process.argv.includes(HIDDEN_FLAG) || electron.getLoginItemSettings().wasOpenedAtLogin;
  if (!(await wasUpdatedUnattended()) && !startsHidden) window.open();
}

electron.setPath('userData', join(defaultHome(), 'app'));
registerPageScheme();
if (electron.requestSingleInstanceLock()) void start();
else electron.quit();
