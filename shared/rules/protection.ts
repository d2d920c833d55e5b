import * as z from 'zod';
import { type ErrorReport, LidhopError, reportOf } from '../model/errors';
import { baseName } from '../model/repo-path';
import type { TAKEOVERS } from '../model/terms';
import { formatDuration, plural } from '../text/quantities';
import type { KeyView, SandboxView, SessionView } from '../view/views';
import { keyProblem } from './key-problem';

/** What a closed lid would mean for one live session in a repo with automatic handoff on. */
export const protectionSchema = z.object({
  sessionId: z.string(),
  repo: z.string(),
  /** `idle`: there is no work to move. `held`: the fence is up until the host answers. */
  state: z.enum(['ready', 'idle', 'preparing', 'unprotected', 'held']),
  /** An error code, when it is unprotected or held. */
  reason: z.string().nullable(),
  detail: z.string(),
  fix: z.string().nullable(),
  sandbox: z.string().nullable(),
  checkpointAt: z.string().nullable(),
  /** What running its standby has cost. */
  standbyUsd: z.number(),
  /** New files that look like secrets or are very large. */
  staysBehind: z.array(z.object({ path: z.string(), reason: z.string() })),
  /** What a takeover would go ahead in spite of. */
  warnings: z.array(z.string()).default([]),
});
export type Protection = z.infer<typeof protectionSchema>;

export const verdictOf = ({
  code,
  message,
  hint,
}: ErrorReport): Pick<Protection, 'state' | 'reason' | 'detail' | 'fix'> => ({
  state: 'unprotected',
  reason: code,
  detail: message,
  fix: hint,
});

export const NO_GUARD = reportOf(new LidhopError('no_guard', 'The guard is not running.'));

/** With no guard running, a session that counts on one is unprotected. */
export function unguarded({ sessionId, repo }: Pick<Protection, 'sessionId' | 'repo'>): Protection {
  const nothing = { sandbox: null, checkpointAt: null, standbyUsd: 0, staysBehind: [], warnings: [] };
  return { sessionId, repo, ...verdictOf(NO_GUARD), ...nothing };
}

/** What keeps "go" from being sent as this computer falls asleep. */
export const sleepTroubleSchema = z
  .object({ kind: z.enum(['unknown', 'no events', 'no delay']), why: z.string() })
  .nullable();
export type SleepTrouble = z.infer<typeof sleepTroubleSchema>;

type Takeover = (typeof TAKEOVERS)[number];

function describeSleepTrouble({ kind, why }: NonNullable<SleepTrouble>): string {
  if (kind === 'unknown') return 'The system has not said yet whether it announces sleep';
  return kind === 'no events'
    ? `Sleep and lid events are unavailable (${why})`
    : `The system refused to delay sleep (${why})`;
}

/** With `--takeover sleep`, nothing else moves a session. */
export function sleepFault(takeover: Takeover, trouble: SleepTrouble): ErrorReport | null {
  if (takeover !== 'sleep' || !trouble) return null;
  return reportOf(
    new LidhopError('no_sleep_events', `${describeSleepTrouble(trouble)}, and only sleep moves a session.`),
  );
}

export function sleepWarning(trouble: SleepTrouble): string | null {
  if (!trouble || trouble.kind === 'unknown') return null;
  return `${describeSleepTrouble(trouble)}, so a session ${trouble.kind === 'no delay' ? 'may move' : 'moves'} only when its lease runs out.`;
}

export interface LidFacts {
  sessions: SessionView[];
  sandboxes: SandboxView[];
  protections: Protection[];
  autoRepos: { repo: string; takeover: Takeover }[];
  keys: KeyView[];
  /** Null when none is running. */
  guard: { sleepTrouble: SleepTrouble } | null;
  /** Why the rest may be out of date. */
  problem: ErrorReport | null;
  /** A handoff or a return is under way. */
  isMoving: boolean;
}

export interface LidAnswer {
  isSafe: boolean;
  text: string;
  fix: string | null;
  warnings: string[];
}

type Obstacle = Pick<LidAnswer, 'text' | 'fix'>;

const notReady = (repo: string, detail: string, fix: string | null): Obstacle => ({
  text: `Not ready in ${baseName(repo)}: ${detail}`,
  fix,
});

function obstacleIn({
  sessions,
  sandboxes,
  protections,
  autoRepos,
  keys,
  guard,
  problem,
  isMoving,
}: LidFacts): Obstacle | undefined {
  if (problem) return { text: `Not known to be safe: ${problem.message}`, fix: problem.hint };
  // Between the end of the local agent and the start of the remote one, nothing is seen working.
  if (isMoving || sandboxes.some(({ state, automatic }) => state === 'standby' && !automatic))
    return { text: 'Keep the lid open: a session is moving', fix: null };
  const working = sessions.filter(({ activity }) => activity === 'working').map(({ id }) => id);
  const isExposed = ({ sessionId, state, reason }: Protection): boolean =>
    working.includes(sessionId)
      ? state !== 'ready'
      : state === 'held' || (state === 'unprotected' && reason !== 'already_handed_off');
  const exposed = protections.filter(isExposed);
  const first = exposed.find(({ sessionId }) => working.includes(sessionId)) ?? exposed[0];
  if (first) return notReady(first.repo, first.detail, first.fix);

  const onLocal = sandboxes.filter(
    ({ hostKind, state, agentState }) => hostKind === 'local' && state === 'running' && agentState === 'working',
  );
  const manual = working.filter((id) => !protections.some(({ sessionId }) => sessionId === id));
  if (manual.length + onLocal.length > 0) {
    const fix = manual.length > 0 ? 'Hand it off, or turn on automatic handoff for its repo.' : null;
    return { text: `Closing the lid would stop ${plural(manual.length + onLocal.length, 'agent')}`, fix };
  }
  // The next task may start a moment before the lid closes.
  for (const { repo, takeover } of autoRepos) {
    const fault = keyProblem(keys) ?? (guard ? sleepFault(takeover, guard.sleepTrouble) : NO_GUARD);
    if (fault) return notReady(repo, fault.message, fault.hint);
  }
  return undefined;
}

/** "Can I close the lid?" The one rule for every front. `now` is null for a place that can't keep an age up to date. */
export function lidAnswer(facts: LidFacts, now: number | null): LidAnswer {
  const { sessions, protections, autoRepos, guard } = facts;
  const aboutSleep =
    autoRepos.some(({ takeover }) => takeover === 'silence') && sleepWarning(guard?.sleepTrouble ?? null);
  const warnings = aboutSleep ? [aboutSleep] : [];
  const obstacle = obstacleIn(facts);
  if (obstacle) return { isSafe: false, ...obstacle, warnings };
  const waiting = sessions.find(({ activity }) => activity === 'waiting');
  const but = waiting ? `, but the agent in ${baseName(waiting.repo)} will still be waiting for you` : '';
  const times = protections.flatMap(({ state, checkpointAt }) =>
    state === 'ready' && checkpointAt ? Date.parse(checkpointAt) : [],
  );
  const age = now === null || times.length === 0 ? '' : ` (checkpoint ${formatDuration(now - Math.min(...times))} old)`;
  return { isSafe: true, text: `Safe to close the lid${but}${age}`, fix: null, warnings };
}
