import * as z from 'zod';
import { formatDuration, plural } from './quantities';
import { baseName } from './repo-path';
import type { SandboxView, SessionView } from './views';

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
});
export type Protection = z.infer<typeof protectionSchema>;

export interface LidFacts {
  sessions: SessionView[];
  sandboxes: SandboxView[];
  protections: Protection[];
  /** A handoff or a return is under way. */
  isMoving: boolean;
}

export interface LidAnswer {
  isSafe: boolean;
  text: string;
  fix: string | null;
}

const notSafe = (text: string, fix: string | null = null): LidAnswer => ({ isSafe: false, text, fix });

/** "Can I close the lid?" `now` is null for a place that can't keep an age up to date. */
export function lidAnswer({ sessions, sandboxes, protections, isMoving }: LidFacts, now: number | null): LidAnswer {
  // Between the end of the local agent and the start of the remote one, nothing is seen working.
  if (isMoving || sandboxes.some(({ state, automatic }) => state === 'standby' && !automatic))
    return notSafe('Keep the lid open: a session is moving');
  const working = sessions.filter(({ activity }) => activity === 'working');
  const guarded = protections.filter(({ sessionId }) => working.some(({ id }) => id === sessionId));
  const exposed = guarded.find(({ state }) => state !== 'ready');
  if (exposed) return notSafe(`Not ready in ${baseName(exposed.repo)}: ${exposed.detail}`, exposed.fix);
  const onLocal = sandboxes.filter(
    ({ hostKind, state, agentState }) => hostKind === 'local' && state === 'running' && agentState === 'working',
  );
  const stopped = working.length - guarded.length + onLocal.length;
  if (stopped > 0) {
    const fix = stopped > onLocal.length ? 'Hand it off, or turn on automatic handoff for its repo.' : null;
    return notSafe(`Closing the lid would stop ${plural(stopped, 'agent')}`, fix);
  }
  const oldest = Math.min(...guarded.map(({ checkpointAt }) => Date.parse(checkpointAt ?? '')));
  const age = now === null || guarded.length === 0 ? '' : ` (checkpoint ${formatDuration(now - oldest)} old)`;
  return { isSafe: true, text: `Safe to close the lid${age}`, fix: null };
}
