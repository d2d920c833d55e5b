import * as z from 'zod';
import { type ErrorReport, LidhopError, reportOf } from '../model/errors';
import { capabilitiesOf } from '../model/host';
import type { Payment } from '../model/payment';
import { baseName } from '../model/repo-path';
import type { TAKEOVERS } from '../model/terms';
import { formatDuration, listSome, plural } from '../text/quantities';
import type { KeyView, SandboxView } from '../view/views';
import type { SessionView } from '../view/handoff-views';
import { keyProblem } from './key-problem';

/** What a closed lid would mean for one live session in a repo with automatic handoff on, or for one that can't move. */
export const protectionSchema = z.object({
  sessionId: z.string(),
  repo: z.string(),
  /** `idle`: there is no work to move. `held`: the fence stops the agent until the host answers. */
  state: z.enum(['ready', 'idle', 'preparing', 'unprotected', 'held']),
  /** An error code, when the session is unprotected or held. */
  reason: z.string().nullable(),
  detail: z.string(),
  fix: z.string().nullable(),
  sandbox: z.string().nullable(),
  checkpointAt: z.string().nullable(),
  /** What running the session's standby has cost. */
  standbyUsd: z.number(),
  /** New files that look like secrets or are very large. */
  staysBehind: z.array(z.object({ path: z.string(), reason: z.string() })),
  /** Problems that would not stop a takeover. */
  warnings: z.array(z.string()).default([]),
});
export type Protection = z.infer<typeof protectionSchema>;

export type ProtectionVerdict = Pick<Protection, 'state' | 'reason' | 'detail' | 'fix'>;

export function unprotectedBy({ code, message, hint }: ErrorReport): ProtectionVerdict {
  return { state: 'unprotected', reason: code, detail: message, fix: hint };
}

const NO_GUARD = reportOf(new LidhopError('no_guard', 'Lidhop is not running in the background.'));

/** The reason of a session that is in a folder that never moves, such as the home folder. */
export const CANNOT_MOVE = 'not_a_repo';

export function withoutStandby(
  { sessionId, repo }: Pick<Protection, 'sessionId' | 'repo'>,
  why: ErrorReport,
): Protection {
  const noStandby = { sandbox: null, checkpointAt: null, standbyUsd: 0, staysBehind: [], warnings: [] };
  return { sessionId, repo, ...unprotectedBy(why), ...noStandby };
}

/** With no guard running, a session that counts on one is unprotected. */
export const unguarded = (protection: Pick<Protection, 'sessionId' | 'repo'>): Protection =>
  withoutStandby(protection, NO_GUARD);

/** A live session that a closed lid would stop if it were working. */
export interface UnprotectedSession
  extends Pick<SessionView, 'agent' | 'repo' | 'activity'>, Pick<Protection, 'sessionId' | 'detail' | 'fix'> {
  /** An error code, or `auto_off`. */
  reason: string | null;
}

const AUTO_OFF = {
  reason: 'auto_off',
  detail: 'Automatic handoff is off there.',
  fix: 'Run `lidhop auto on` in that folder.',
};

export function unprotectedSessions({
  sessions,
  protections,
}: Pick<LidFacts, 'sessions' | 'protections'>): UnprotectedSession[] {
  return sessions.flatMap(({ agent, id, repo, activity }) => {
    const protection = protections.find(({ sessionId }) => sessionId === id);
    if (protection && protection.state !== 'unprotected') return [];
    const { reason, detail, fix } = protection ?? AUTO_OFF;
    return { agent, sessionId: id, repo, activity, reason, detail, fix };
  });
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

/** Trouble with sleep events is a fault only under `--takeover sleep`, where no lease can move the session instead. */
export function sleepFault(takeover: Takeover, trouble: SleepTrouble): ErrorReport | null {
  if (takeover !== 'sleep' || !trouble) return null;
  return reportOf(
    new LidhopError('no_sleep_events', `${describeSleepTrouble(trouble)}, and only sleep moves a session.`),
  );
}

/** With a lease, trouble with sleep events only delays a takeover. */
export function sleepWarning(trouble: SleepTrouble): string | null {
  if (!trouble || trouble.kind === 'unknown') return null;
  return `${describeSleepTrouble(trouble)}, so a session ${trouble.kind === 'no delay' ? 'may move' : 'moves'} only when its lease runs out.`;
}

const renewalWarning = (repos: string[]): string =>
  `In ${listSome(repos)}, your hooks, MCP servers and plugins stay behind, as you agreed under an earlier release. To bring them along, agree again there: \`lidhop auto on\`, or in Settings.`;

export interface LidFacts {
  sessions: SessionView[];
  sandboxes: SandboxView[];
  protections: Protection[];
  autoRepos: { repo: string; host?: string; takeover: Takeover; needsRenewal?: boolean; terms?: Payment }[];
  keys: KeyView[];
  hosts: { name: string }[];
  /** Null when no guard is running. */
  guard: { sleepTrouble: SleepTrouble; fenceWarning?: string } | null;
  /** Why the other facts may be out of date. */
  problem: ErrorReport | null;
  /** A handoff or a return is under way. */
  isMoving: boolean;
}

export interface LidAnswer {
  isSafe: boolean;
  /** The whole answer, as one line. The four fields after it are its parts, for a front that lays them out. */
  text: string;
  headline: string;
  /** Why it is not safe, unless the headline says that. */
  cause: string | null;
  /** The name of a repo whose agent will still be waiting for the user. */
  waitingIn: string | null;
  /** The age of the oldest checkpoint that a takeover would start from, such as "2s". */
  checkpointAge: string | null;
  fix: string | null;
  warnings: string[];
}

interface Obstacle {
  headline: string;
  cause: string | null;
  fix: string | null;
}

const notReady = (repo: string, cause: string, fix: string | null): Obstacle => ({
  headline: `Not ready in ${baseName(repo)}`,
  cause,
  fix,
});

/** Why a repo with automatic handoff on could not protect a session, as far as the settings tell. */
export function repoProblem(
  { host, terms }: LidFacts['autoRepos'][number],
  { hosts, keys }: Pick<LidFacts, 'hosts' | 'keys'>,
): ErrorReport | null {
  if (host === undefined || hosts.some(({ name }) => name === host)) return keyProblem(keys, terms);
  const hint = 'Choose another with `lidhop auto on`.';
  return { code: 'unknown_host', message: `Its host, ${host}, has been removed.`, hint };
}

/** The sandbox that has a session now. For a moment after a takeover, the session is still open here, and held. */
export const holderOf = (sessionId: string, sandboxes: readonly SandboxView[]): SandboxView | undefined =>
  sandboxes.find(
    ({ work, handedOff, sessions }) =>
      work === 'away' && handedOff && sessions.some((one) => one.sessionId === sessionId),
  );

/** Held with no sandbox known to have it. A session that has moved is no longer this computer's concern. */
export const isHeld = ({ state, sessionId }: Protection, sandboxes: readonly SandboxView[]): boolean =>
  state === 'held' && !holderOf(sessionId, sandboxes);

function obstacleIn({
  sessions,
  sandboxes,
  protections,
  autoRepos,
  keys,
  hosts,
  guard,
  problem,
  isMoving,
}: LidFacts): Obstacle | undefined {
  if (problem) return { headline: 'Not known to be safe', cause: problem.message, fix: problem.hint };
  // Between the end of the local agent and the start of the remote one, nothing is seen working.
  if (isMoving || sandboxes.some(({ state, automatic }) => state === 'standby' && !automatic))
    return { headline: 'Keep the lid open: a session is moving', cause: null, fix: null };
  const working = sessions.filter(({ activity }) => activity === 'working').map(({ id }) => id);
  const isAtRisk = ({ sessionId, state, reason }: Protection): boolean =>
    working.includes(sessionId)
      ? state !== 'ready'
      : state === 'held' || (state === 'unprotected' && reason !== 'already_handed_off' && reason !== CANNOT_MOVE);
  const atRisk = protections.filter(
    (protection) => isAtRisk(protection) && (protection.state !== 'held' || isHeld(protection, sandboxes)),
  );
  const first = atRisk.find(({ sessionId }) => working.includes(sessionId)) ?? atRisk[0];
  if (first) return notReady(first.repo, first.detail, first.fix);

  const onLocalHost = sandboxes.filter(
    ({ hostKind, state, overallState }) =>
      hostKind !== null && !capabilitiesOf(hostKind).outlivesSleep && state === 'running' && overallState === 'working',
  );
  const withoutAuto = working.filter((id) => !protections.some(({ sessionId }) => sessionId === id));
  if (withoutAuto.length + onLocalHost.length > 0) {
    const fix = withoutAuto.length > 0 ? 'Hand it off, or turn on automatic handoff for its repo.' : null;
    return {
      headline: `Closing the lid would stop ${plural(withoutAuto.length + onLocalHost.length, 'agent')}`,
      cause: null,
      fix,
    };
  }
  // Even with no agent at work, each repo must be able to protect one: a task may start just before the lid closes.
  for (const auto of autoRepos) {
    const { repo, takeover } = auto;
    const fault = repoProblem(auto, { hosts, keys }) ?? (guard ? sleepFault(takeover, guard.sleepTrouble) : NO_GUARD);
    if (fault) return notReady(repo, fault.message, fault.hint);
  }
  return undefined;
}

/** "Can I close the lid?" The one rule for every front. `now` is null for a front that can't keep an age up to date. */
export function lidAnswer(facts: LidFacts, now: number | null): LidAnswer {
  const { sessions, protections, autoRepos, guard } = facts;
  const aboutSleep =
    autoRepos.some(({ takeover }) => takeover === 'silence') && sleepWarning(guard?.sleepTrouble ?? null);
  const toRenew = autoRepos.flatMap(({ repo, needsRenewal }) => (needsRenewal ? baseName(repo) : []));
  const aboutFence = autoRepos.length > 0 && guard?.fenceWarning;
  const warnings = [aboutSleep, aboutFence, toRenew.length > 0 && renewalWarning(toRenew)].filter(
    (text) => typeof text === 'string',
  );
  const obstacle = obstacleIn(facts);
  if (obstacle) {
    const text = obstacle.cause === null ? obstacle.headline : `${obstacle.headline}: ${obstacle.cause}`;
    return { isSafe: false, text, ...obstacle, waitingIn: null, checkpointAge: null, warnings };
  }
  const waiting = sessions.find(({ activity }) => activity === 'waiting');
  const waitingIn = waiting ? baseName(waiting.repo) : null;
  const times = protections.flatMap(({ state, checkpointAt }) =>
    state === 'ready' && checkpointAt ? Date.parse(checkpointAt) : [],
  );
  const checkpointAge = now === null || times.length === 0 ? null : formatDuration(now - Math.min(...times));
  const headline = 'Safe to close the lid';
  const text = [
    headline,
    waitingIn === null ? '' : `, but the agent in ${waitingIn} will still be waiting for you`,
    checkpointAge === null ? '' : ` (checkpoint ${checkpointAge} old)`,
  ].join('');
  return { isSafe: true, text, headline, cause: null, waitingIn, checkpointAge, fix: null, warnings };
}
