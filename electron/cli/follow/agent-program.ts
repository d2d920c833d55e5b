// Running the agent's own program in this terminal.
import { spawn, spawnSync } from 'node:child_process';
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { noop } from '../../system/async';
import { spawnable } from '../../system/program-path';
import { exitCodeOf } from '../../system/run';

/** The terminal sends these to the agent itself. */
const KEYBOARD_SIGNALS = ['SIGINT', 'SIGQUIT'] as const;
const PASSED_ON_SIGNALS = ['SIGTERM', 'SIGHUP'] as const;

/** Runs the agent as if the shell had, and returns its exit status. */
export async function runAgent(agent: AgentName, args: readonly string[], cwd: string): Promise<number> {
  // The app's launcher sets this for Lidhop alone. It would break any Electron program that the agent starts.
  const env = { ...process.env, ELECTRON_RUN_AS_NODE: undefined };
  const child = spawn(...spawnable(agent, args), { cwd, env, stdio: 'inherit' });
  const passOn = (name: NodeJS.Signals): boolean => child.kill(name);
  for (const name of KEYBOARD_SIGNALS) process.on(name, noop);
  for (const name of PASSED_ON_SIGNALS) process.on(name, passOn);
  try {
    return await exitCodeOf(child, 'exit');
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    const hint = `Install ${AGENT_TITLES[agent]}, or add its folder to your PATH.`;
    throw new LidhopError('agent_missing', `There is no program called ${agent} on your PATH.`, hint);
  } finally {
    for (const name of KEYBOARD_SIGNALS) process.off(name, noop);
    for (const name of PASSED_ON_SIGNALS) process.off(name, passOn);
  }
}

const stty = (setting: string): string =>
  spawnSync('stty', [setting], { stdio: ['inherit', 'pipe', 'ignore'], encoding: 'utf8' }).stdout.trim();

/** Returns a function that puts the terminal's line settings back, which an agent that is killed leaves raw. */
export function saveLineSettings(): () => void {
  if (process.platform === 'win32') return noop;
  const settings = stty('-g');
  return () => void stty(settings);
}
