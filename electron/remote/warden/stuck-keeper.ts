import { LidhopError } from '../../../shared/model/errors';
import { formatDuration, MINUTE, SECOND } from '../../../shared/text/quantities';
import type { Clock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import type { SandboxProcess } from './sandbox-process';

const POLL_MS = 3 * SECOND;
/** Idleness is counted in polls, not time, so that a host that was frozen doesn't blame the keeper for that time. */
const MOST_IDLE_POLLS = 6;
/** The keeper is not trusted, and another of its programs may be what is busy. */
const LONGEST_MS = 15 * MINUTE;

interface WatchedKeeper {
  keeper: SandboxProcess['keeper'];
  stopWatching: () => void;
}

/** The keeper's calls, which fail once it has stopped making progress. A large repo may take its time. */
export function untilStuck(sandbox: SandboxProcess, clock: Clock): WatchedKeeper {
  const stuck = new AbortController();
  const giveUp = (why: string): void => stuck.abort(new LidhopError('sandbox_failed', `The checkpoint ${why}.`));
  let polls = 0;
  let idlePolls = 0;

  async function poll(): Promise<void> {
    polls++;
    idlePolls++;
    if (idlePolls > MOST_IDLE_POLLS) giveUp(`made no progress for ${formatDuration(MOST_IDLE_POLLS * POLL_MS)}`);
    else if (polls * POLL_MS > LONGEST_MS) giveUp(`was not finished after ${formatDuration(LONGEST_MS)}`);
    else if (await sandbox.keeper('isBusy', {}, { signal: stuck.signal })) idlePolls = 0;
  }

  const timer = clock.every(POLL_MS, () => {
    poll().catch(logIgnored('ask whether the checkpoint is making progress'));
  });
  return {
    keeper: (method, params, options) => sandbox.keeper(method, params, { ...options, signal: stuck.signal }),
    stopWatching: () => timer.cancel(),
  };
}
