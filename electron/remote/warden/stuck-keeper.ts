import { LidhopError } from '../../../shared/model/errors';
import { formatDuration, MINUTE, SECOND } from '../../../shared/text/quantities';
import { ignore } from '../../system/async';
import type { SandboxProcess } from './sandbox-process';

const LOOK_MS = 3 * SECOND;
/** Counted in looks, so that a host that was frozen doesn't take that for the keeper's silence. */
const MOST_IDLE_LOOKS = 6;
/** The keeper is not trusted, and another of its programs may be what is busy. */
const LONGEST_MS = 15 * MINUTE;

/** The keeper's calls, which fail once it has stopped making progress. A large repo may take its time. */
export function untilStuck(box: SandboxProcess): { keeper: SandboxProcess['keeper']; stopWatching: () => void } {
  const stuck = new AbortController();
  let [looks, idleLooks] = [0, 0];
  const timer = setInterval(() => {
    const isIdle = ++idleLooks > MOST_IDLE_LOOKS;
    if (isIdle || ++looks * LOOK_MS > LONGEST_MS) {
      const how = isIdle ? 'made no progress for' : 'was not finished after';
      const ms = isIdle ? MOST_IDLE_LOOKS * LOOK_MS : LONGEST_MS;
      stuck.abort(new LidhopError('sandbox_failed', `The checkpoint ${how} ${formatDuration(ms)}.`));
    }
    box.keeper('isBusy', {}, { signal: stuck.signal }).then((isBusy) => isBusy && (idleLooks = 0), ignore);
  }, LOOK_MS);
  return {
    keeper: (method, params, options) => box.keeper(method, params, { ...options, signal: stuck.signal }),
    stopWatching: () => clearInterval(timer),
  };
}
