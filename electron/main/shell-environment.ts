import { app as electron } from 'electron';
import { shellEnv } from 'shell-env';
import { AGENT_HOME_VARIABLES } from '../../shared/model/agents';
import { finishesWithin } from '../system/async';
import { logIgnored } from '../system/debug-log';

const LONGEST_START_DELAY_MS = 3000;
const WAIT_FLAG = '--wait-for-shell';
/** The app chooses its files by these as it starts. It reads the others each time that it starts a program. */
const FOLDER_VARIABLES = [...AGENT_HOME_VARIABLES, 'LIDHOP_HOME'];
const VARIABLES = ['PATH', 'SHELL', 'ZDOTDIR', 'SSH_AUTH_SOCK', ...FOLDER_VARIABLES];

/** Returns whether a folder has changed. */
async function adoptVariables(): Promise<boolean> {
  const variables = await shellEnv().catch(logIgnored('read the shell’s environment'));
  const changed = VARIABLES.filter((name) => variables?.[name] && variables[name] !== process.env[name]);
  for (const name of changed) process.env[name] = variables?.[name];
  return changed.some((name) => FOLDER_VARIABLES.includes(name));
}

/**
 * Started from the desktop, the app lacks what the user's shell sets up. A slow shell doesn't hold the start up: its
 * variables are taken when they come. If the app has then been using the wrong folders, it starts again.
 */
export async function adoptShellEnvironment(): Promise<void> {
  if (process.env.TERM || process.platform === 'win32') return;
  const adopting = adoptVariables();
  if (process.argv.includes(WAIT_FLAG)) await adopting;
  if (await finishesWithin(adopting, LONGEST_START_DELAY_MS)) return;
  void adopting.then((haveFoldersChanged) => {
    if (!haveFoldersChanged) return;
    electron.relaunch({ args: [...process.argv.slice(1), WAIT_FLAG] });
    electron.quit();
  });
}
