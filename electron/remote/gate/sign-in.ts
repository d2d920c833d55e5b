// The agents' own sign-in and sign-out on a host. They run in a fresh folder, never in the one that sandboxes can write to,
// so that no setting or symlink of a sandbox's has any effect here.
import { spawn } from 'node:child_process';
import { mkdtemp, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { AGENT_TITLES, type AgentName, homeVariableOf } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { deferred, noop } from '../../system/async';
import { systemClock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { listFolder, lstatIfExists, makePrivateFolder } from '../../system/files';
import { killChildTree } from '../../system/processes';
import { removeFolder } from '../../system/remove-folder';
import { exitCodeOf, outputOf } from '../../system/run';
import { type Exchange, sendAll } from '../../wire/peer';
import { pathWithNode, requireAgent } from '../agent-programs';
import { downloadVariables } from '../download-variables';
import { loginChangedAt, loginFile } from '../logins';
import { loginFolder } from '../paths';

/** The vendors' codes expire before this. */
const SIGN_IN_MS = 20 * MINUTE;
const SIGN_OUT_MS = 20 * SECOND;

interface FreshFolder {
  options: { cwd: string; env: NodeJS.ProcessEnv };
  /** Where the agent has its login there. */
  file: string;
}

const underWay = new Set<Promise<void>>();

/** A gate whose connection has closed waits for this, so that it leaves no agent running and no login lying about. */
export async function signInsEnded(): Promise<void> {
  await Promise.all(underWay);
}

async function inFreshFolder<T>(
  hostFolder: string,
  agent: AgentName,
  work: (fresh: FreshFolder) => Promise<T>,
): Promise<T> {
  await makePrivateFolder(loginFolder(hostFolder, agent));
  const folder = await mkdtemp(`${loginFolder(hostFolder, agent)}-`);
  const own = { PATH: pathWithNode(), HOME: folder, [homeVariableOf(agent)]: folder, BROWSER: 'true', NO_COLOR: '1' };
  const ended = deferred();
  underWay.add(ended.promise);
  try {
    const env = { ...(await downloadVariables(hostFolder)), ...own };
    return await work({ options: { cwd: folder, env }, file: join(folder, AGENT_DEFINITIONS[agent].login.file) });
  } finally {
    await removeFolder(folder).finally(() => ended.resolve());
    underWay.delete(ended.promise);
  }
}

/** An earlier login is replaced only once this one has succeeded. Running sandboxes then use the new one. */
export async function signIn(hostFolder: string, agent: AgentName, args: string[], exchange: Exchange): Promise<void> {
  const program = await requireAgent(hostFolder, agent);
  await inFreshFolder(hostFolder, agent, async ({ options, file }) => {
    exchange.signal.throwIfAborted();
    const command = [...AGENT_DEFINITIONS[agent].login.signIn, ...args];
    const child = spawn(program, command, options);
    // An agent that is ended gently, or a child that outlives it, would write into the folder again.
    const kill = (): void => void killChildTree(child).catch(logIgnored('end a sign-in'));
    const timeout = systemClock.after(SIGN_IN_MS, kill);
    exchange.signal.addEventListener('abort', kill);
    // It fails whenever the agent ends before the input does.
    pipeline(exchange.input, child.stdin).catch(noop);
    const shown = [child.stdout, child.stderr].map((printed) =>
      sendAll(printed, exchange).catch(logIgnored('show a sign-in')),
    );
    const code = await exitCodeOf(child).finally(() => timeout.cancel());
    await Promise.all(shown);
    if (code !== 0 || !(await lstatIfExists(file))) {
      const hint = `Nothing has changed. Run \`lidhop login ${agent}\` again.`;
      throw new LidhopError('login_failed', `${AGENT_TITLES[agent]} did not sign in to a plan.`, hint);
    }
    if ((await loginChangedAt(hostFolder, agent)) === undefined) await removeFolder(loginFile(hostFolder, agent));
    await rename(file, loginFile(hostFolder, agent));
  });
}

/** Returns whether there was a login. It is deleted even if the vendor can't be told. */
export async function signOut(hostFolder: string, agent: AgentName): Promise<boolean> {
  const wasSignedIn = (await loginChangedAt(hostFolder, agent)) !== undefined;
  if (wasSignedIn)
    await inFreshFolder(hostFolder, agent, async ({ options, file }) => {
      await rename(loginFile(hostFolder, agent), file);
      const program = await requireAgent(hostFolder, agent).catch(logIgnored(`find ${agent}, to sign it out`));
      if (program && (await lstatIfExists(file))?.isFile())
        await outputOf(program, AGENT_DEFINITIONS[agent].login.signOut, { ...options, timeoutMs: SIGN_OUT_MS });
    });
  // The folder itself stays, since a sandbox may have it mounted.
  const folder = loginFolder(hostFolder, agent);
  for (const name of await listFolder(folder)) await removeFolder(join(folder, name));
  // What a sign-in leaves when the host goes down in the middle of it.
  for (const name of await listFolder(dirname(folder)))
    if (name.startsWith(`${agent}-`)) await removeFolder(join(dirname(folder), name));
  return wasSignedIn;
}
