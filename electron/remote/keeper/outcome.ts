import type { AgentExit } from '../../../shared/protocol/keeper-calls';
import { clip } from '../../../shared/text/plain-text';
import type { ParsedLine } from '../../agents/sandbox-agent';
import type { CommandResult } from '../../agents/rehearsal';

/** What one run of the agent has said so far. */
export interface RunProgress {
  finished?: ParsedLine['finished'];
  /** The tool call that needed an approval. */
  denied?: string;
  /** The agent's last tool call that was not allowed to run, and whether none has run since. */
  refusal?: CommandResult & { isLast: boolean };
  lastTool?: string;
  lastNotice?: string;
  /** The keeper ended the run. */
  wasEnded?: boolean;
}

export type RunOutcome = Pick<AgentExit, 'state' | 'detail' | 'hasCrashed'>;

export function noteLine(progress: RunProgress, { events = [], denied, result, finished }: ParsedLine): void {
  for (const { kind, text } of events.filter((event) => event.text.trim())) {
    // A background task's end starts another turn.
    if (kind === 'tool') progress.finished = undefined;
    if (kind === 'tool') progress.lastTool = text;
    if (kind === 'notice') progress.lastNotice = text;
  }
  if (result && result.kind !== 'ran' && result.kind !== 'failed') progress.refusal = { ...result, isLast: true };
  else if (result && progress.refusal) progress.refusal.isLast = false;
  if (finished) progress.finished = finished;
  if (denied !== undefined) progress.denied = denied || (progress.lastTool ?? 'a command');
}

const ended = (state: RunOutcome['state'], detail: string | null, hasCrashed = false): RunOutcome => ({
  state,
  detail: detail && clip(detail.trim(), 2000),
  hasCrashed,
});

function finishedOutcome({ denied, refusal }: RunProgress): RunOutcome {
  if (denied === undefined) return ended('done', null);
  if (refusal?.kind !== 'blocked by hook') return ended('waiting', `The agent needs your approval for: ${denied}`);
  // No approval gets past a hook. An agent that went on has found another way.
  if (!refusal.isLast) return ended('done', null);
  const hook = refusal.hook ? `The repo’s hook \`${refusal.hook}\`` : 'A hook of the repo’s';
  return ended('failed', `${hook} blocked the agent’s last step (${clip(denied, 200)}): ${refusal.output}`);
}

export function outcomeOf(progress: RunProgress, exitCode: number | null): RunOutcome {
  const { finished, lastNotice, wasEnded } = progress;
  if (finished?.failure === null && (wasEnded || exitCode === 0)) return finishedOutcome(progress);
  if (wasEnded) return ended('interrupted', null);
  if (finished?.failure) return ended('failed', finished.failure);
  const how = exitCode === null || exitCode > 128 ? 'The agent was killed.' : `The agent exited with code ${exitCode}.`;
  return ended('failed', `${how} ${lastNotice ?? ''}`, true);
}
