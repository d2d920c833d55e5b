// The user at a terminal of the sandbox. `session` is left out for the shell.
import { WATCHED_FOR_MS } from '../presence';
import type { Draft, OfSession } from './draft';
import { startPatience } from './question-rules';
import { statusOf } from './status';

function watchFor({ state, memory, now }: Draft, forMs: number): void {
  memory.watchedUntil = Math.max(memory.watchedUntil, now + forMs);
  state.watched = true;
}

export const TERMINAL_RULES = {
  terminalOpened(draft: Draft, { session }: Partial<OfSession>): void {
    draft.memory.activeAt = draft.now;
    draft.memory.isInUseByUser = true;
    if (session === undefined) draft.memory.shell ??= 'open';
    else watchFor(draft, WATCHED_FOR_MS.opening);
  },

  /** A command that has ended since the last look gets a whole idle time, in which its output can be read. */
  shellChecked({ memory, now }: Draft, { isBusy }: { isBusy: boolean }): void {
    if (isBusy || memory.shell === 'busy') {
      memory.activeAt = now;
      memory.hasChangedSinceCheckpoint = true;
    }
    memory.shell = isBusy ? 'busy' : 'open';
  },

  shellClosing({ memory, log }: Draft, { lastLines }: { lastLines: string }): void {
    memory.shell = undefined;
    if (lastLines === '') return;
    log.push({ kind: 'notice', text: 'Your shell was closed. Its last lines:' }, { kind: 'output', text: lastLines });
  },

  viewerJoined({ memory }: Draft): void {
    memory.viewers++;
  },

  viewerLeft({ state, memory }: Draft): void {
    if (--memory.viewers > 0) return;
    memory.watchedUntil = 0;
    state.watched = false;
  },

  userTyped(draft: Draft, { session }: Partial<OfSession>): void {
    draft.memory.activeAt = draft.now;
    draft.memory.hasChangedSinceCheckpoint = true;
    if (session === undefined) return;
    watchFor(draft, WATCHED_FOR_MS.typing);
    // They may be in the middle of answering.
    if (statusOf(draft, session).answerBy !== undefined) startPatience(draft, session);
  },

  watchingLapsed({ state }: Draft): void {
    state.watched = false;
  },
};
