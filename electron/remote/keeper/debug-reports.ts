import type { KEEPER_REPORTS } from '../../../shared/protocol/keeper-calls';
import { noop } from '../../system/async';
import { setDebugSink } from '../../system/debug-log';
import type { Caller } from '../../wire/calls';

const LONGEST_LINE = 2000;
/** More lines than this are dropped while the warden has not answered, so that they can't crowd out other reports. */
const MOST_UNANSWERED = 8;

/** Sends the keeper's debug lines to the warden, which keeps them in the host's log, where the agent can't change them. */
export function sendDebugLinesTo(report: Caller<typeof KEEPER_REPORTS>): void {
  let unanswered = 0;
  setDebugSink((line) => {
    if (unanswered >= MOST_UNANSWERED) return;
    unanswered++;
    // A failure to send is not logged, since that line would be sent the same way.
    void report('debug', { line: line.slice(0, LONGEST_LINE) })
      .catch(noop)
      .finally(() => unanswered--);
  });
}
