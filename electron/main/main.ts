import { join } from 'node:path';
import { app as electron, dialog, Menu, shell } from 'electron';
import { shellEnv } from 'shell-env';
import { AGENT_HOME_VARIABLES } from '../../shared/model/agents';
import { App } from '../app/app';
import { connectClient } from '../app/client';
import { defaultHome } from '../engine';
import { stillArmed } from '../guard';
import { noop, withTimeout } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { hasCommand, installCommand, writeLauncher } from '../system/launcher';
import { actionsFor, type TrayActions } from './actions';
import { HIDDEN_FLAG, launchesAtLogin, setLaunchAtLogin } from './login-item';
import { notify, withdrawAllBut } from './notifications';
import { APP_POWERS, forwardPowerEvents } from './power';
import { createTray } from './tray';
import { MainWindow, registerPageScheme } from './window';

const SHELL_TIMEOUT_MS = 3000;
const SHELL_VARIABLES = ['PATH', 'SHELL', 'ZDOTDIR', 'SSH_AUTH_SOCK', ...AGENT_HOME_VARIABLES, 'LIDHOP_HOME'];

/** Started from the desktop, the app lacks what the user's shell sets up. */
async function adoptShellEnvironment(): Promise<void> {
  if (process.env.TERM || process.platform === 'win32') return;
  const shellVariables = await withTimeout(shellEnv(), SHELL_TIMEOUT_MS, () => new Error('The shell is slow.')).catch(
    logIgnored('read the shell’s environment'),
  );
  for (const name of SHELL_VARIABLES) if (shellVariables?.[name]) process.env[name] = shellVariables[name];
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
  writeLauncher(app.engine.home).catch(logIgnored('write the launcher'));
  if (!process.argv.includes(HIDDEN_FLAG) && !electron.getLoginItemSettings().wasOpenedAtLogin) window.open();
  electron.on('second-instance', () => window.open()).on('activate', () => window.open());
  // Without a listener, Electron would quit when the window closes.
  electron.on('window-all-closed', noop);
}

electron.setPath('userData', join(defaultHome(), 'app'));
registerPageScheme();
if (electron.requestSingleInstanceLock()) void start();
else electron.quit();
