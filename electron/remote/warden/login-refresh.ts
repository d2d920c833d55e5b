// Codex doesn't lock its login while it refreshes it, and a refresh token that is used twice ends the login for every
// sandbox. The connections are never opened, so the host's wardens take turns at letting one through.
import type { Duplex } from 'node:stream';
import { AGENTS } from '../../../shared/model/agents';
import { SECOND } from '../../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { deferred, pollUntil } from '../../system/async';
import { systemClock } from '../../system/clock';
import { withHeartbeatLock } from '../../system/heartbeat-lock';
import { loginChangedAt } from '../logins';
import { loginFolder } from '../paths';

/** An agent reads its token at most this long before it connects. */
const READ_BEFORE_MS = 2 * SECOND;
const LONGEST_TURN_MS = 30 * SECOND;

/**
 * Resolves when `client` may connect to `host`. Fails if the login was refreshed while it waited: it would send the old token.
 * The agent then tries again, and finds the new one.
 */
export function awaitRefreshTurn(hostFolder: string, host: string, client: Duplex): Promise<void> {
  const agent = AGENTS.find((name) => AGENT_DEFINITIONS[name].login.unlockedRefreshHost === host);
  if (!agent) return Promise.resolve();
  // It is compared with a file's time.
  const tokenReadAt = systemClock.now() - READ_BEFORE_MS;
  const wasRefreshed = async (): Promise<boolean> => ((await loginChangedAt(hostFolder, agent)) ?? 0) > tokenReadAt;
  const turn = deferred();
  const takeTurn = async (): Promise<void> => {
    if (await wasRefreshed()) throw new Error('the login has just been refreshed. Try again.');
    turn.resolve();
    await pollUntil(async () => client.destroyed || wasRefreshed(), LONGEST_TURN_MS, 100);
    // The connection may close a moment before the agent saves what it got.
    await pollUntil(wasRefreshed, READ_BEFORE_MS, 100);
  };
  const busy = 'another sandbox is refreshing the login.';
  withHeartbeatLock(loginFolder(hostFolder, agent), busy, takeTurn, 2 * LONGEST_TURN_MS).catch(turn.reject);
  return turn.promise;
}
