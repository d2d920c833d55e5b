import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import type { AgentKeys } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { agentsOf, movedSessions, type Spec } from '../../../shared/model/spec';
import { go } from '../../../shared/rules/ownership';
import { hasKeyFor, statusOf } from '../../../shared/rules/warden/status';
import { formatUsd } from '../../../shared/text/quantities';
import { isWiped } from '../saved-state';
import type { SandboxProcess } from './sandbox-process';
import { Warden } from './warden';

export async function requireNotLost({ state, paths }: Warden): Promise<void> {
  if (state.state === 'lost' || (await isWiped(paths, state)))
    throw new LidhopError('sandbox_lost', `The files of ${state.spec.id} are gone from its host.`);
}

export function requireStandby({ state, sandbox }: Warden, epoch = state.ownership.epoch): SandboxProcess {
  if (state.state === 'standby' && sandbox && go(state.ownership, epoch)) return sandbox;
  throw new LidhopError(
    'stale_epoch',
    `The sandbox is ${state.state}, and no longer waits for this handoff.`,
    'Run `lidhop handoff` again.',
  );
}

export function requireSandbox({ sandbox }: Warden): SandboxProcess {
  if (!sandbox) throw new LidhopError('sandbox_failed', 'The sandbox is not running.');
  return sandbox;
}

/** The place of the session that a call names. A call that names none is about the first. */
export function requireKnownSession({ state: { spec } }: Warden, sessionId: string | undefined): number {
  const session = sessionId === undefined ? 0 : movedSessions(spec).findIndex((moved) => moved.sessionId === sessionId);
  if (session >= 0) return session;
  throw new LidhopError('no_session', `${spec.id} has no such session.`, '`lidhop status` lists its sessions.');
}

export function requireSession({ state: { ownership, returnedTo } }: Warden): void {
  if (ownership.owner === 'sandbox') return;
  const message = returnedTo
    ? `The session has gone home to ${returnedTo.name}.`
    : 'The session is still on the laptop.';
  throw new LidhopError('wrong_state', message, 'Hand it off with `lidhop handoff`.');
}

export function requireBudget({ limitReached, state }: Warden): void {
  if (limitReached === 'budget')
    throw new LidhopError('budget_spent', `The budget of ${formatUsd(state.spec.budgetUsd ?? 0)} is spent.`);
}

function keyMissing(agent: AgentName): LidhopError {
  const message = `Starting ${AGENT_TITLES[agent]} needs its API key, which the host no longer has.`;
  return new LidhopError('no_key', message, 'Do this on your laptop, which sends the key again.');
}

export function requireKeyFor(warden: Warden, session: number): void {
  const { agent } = statusOf(warden, session);
  if (!hasKeyFor(warden, agent)) throw keyMissing(agent);
}

export function requireKeysForAll(spec: Spec, keys: AgentKeys): AgentKeys {
  for (const agent of agentsOf(spec)) if (!keys[agent]) throw keyMissing(agent);
  return keys;
}
