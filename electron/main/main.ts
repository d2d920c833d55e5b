import { join } from 'node:path';
import { app } from 'electron';
import { shellEnv } from 'shell-env';
import { createEngine, defaultHome } from '../engine/engine';
import type { SshQuestions } from '../ssh/types';
import { ignore, withTimeout } from '../system/async';
import { Controller } from './controller';
import { createTray } from './tray';
import { MainWindow } from './window';

const SHELL_MS = 3000;
const FROM_SHELL = ['PATH', 'SSH_AUTH_SOCK', 'CLAUDE_CONFIG_DIR', 'CODEX_HOME', 'LIDHOP_HOME'];

// The app reconnects in the background, where a question would pop up unprovoked. Hosts are added in the CLI, and a key
// with a passphrase has to be in the SSH agent.
const NO_QUESTIONS: SshQuestions = { trustHostKey: () => Promise.resolve(false), secret: () => Promise.resolve(null) };

/** Started from the desktop, the app lacks what the user's shell sets up. */
async function adoptShellEnvironment(): Promise<void> {
  if (process.env.TERM || process.platform === 'win32') return;
  const shell = await withTimeout(shellEnv(), SHELL_MS, () => new Error('The shell is slow.')).catch(ignore);
  for (const name of FROM_SHELL) if (shell?.[name]) process.env[name] = shell[name];
}

async function start(): Promise<void> {
  await Promise.all([app.whenReady(), adoptShellEnvironment()]);
  const engine = createEngine(NO_QUESTIONS);
  const controller: Controller = new Controller(engine, (state) => {
    window.show(state);
    showInTray(state);
  });
  const window = new MainWindow((request) => controller.request(request));
  const showInTray = createTray({ request: (request) => controller.request(request), openWindow: () => window.open() });
  showInTray(controller.state);
  controller.start();
  window.open();

  app.on('second-instance', () => window.open()).on('activate', () => window.open());
  app.on('window-all-closed', ignore).on('will-quit', () => engine.links.close());
}

app.setPath('userData', join(defaultHome(), 'app'));
if (app.requestSingleInstanceLock()) void start();
else app.quit();
