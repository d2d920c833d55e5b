import { costOf } from '../../shared/model/cost';
import type { ErrorReport } from '../../shared/model/errors';
import { type Protection, type ProtectionVerdict, unprotectedBy } from '../../shared/rules/protection';
import { HOUR } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/handoff-views';
import type { Lease } from './lease';
import type { Standby } from './standby';

const FAILED_TAKEOVER_SHOWN_MS = 24 * HOUR;

export interface ProtectionFacts {
  session: SessionView;
  /** The standby is for this session, or should be. */
  isGuarded: boolean;
  lease: Lease | undefined;
  standby: Standby | undefined;
  problem: ErrorReport | null;
  isReady: boolean;
  /** What the standby is waiting for while it is not ready. */
  waitingFor: string;
}

function verdict(state: ProtectionVerdict['state'], detail: string): ProtectionVerdict {
  return { state, detail, reason: null, fix: null };
}

function verdictFor({ session, lease, problem, isReady, waitingFor }: ProtectionFacts): ProtectionVerdict {
  if (lease?.sessionIds.includes(session.id) && lease.holdsAgent) {
    const { id, host } = lease.terms;
    const fix = `It goes on when ${host.name} answers. Or run \`lidhop keep ${id}\` to go on now, or \`lidhop back ${id}\`.`;
    return {
      state: 'held',
      reason: 'outcome_unknown',
      detail: `The agent is held, since ${id} may have taken over.`,
      fix,
    };
  }
  if (problem) return unprotectedBy(problem);
  if (session.activity === 'waiting')
    return verdict('idle', 'the agent is waiting for your answer, and will still be waiting when the lid opens');
  if (session.activity !== 'working') return verdict('idle', 'there is no work to move');
  return isReady
    ? verdict('ready', `${lease?.terms.host.name ?? ''} is standing by`)
    : verdict('preparing', waitingFor);
}

function warningsOf({ session, lease, standby }: ProtectionFacts): string[] {
  const state = lease?.state;
  const failed = state?.failedTakeover;
  const isRecent = failed && state.updatedAt - failed.at < FAILED_TAKEOVER_SHOWN_MS;
  return [
    ...(isRecent ? [`The last takeover failed: ${failed.detail}`] : []),
    ...(standby?.warningsFor(session.agent) ?? []),
  ];
}

/** What a closed lid would mean for one session. */
export function protectionOf(facts: ProtectionFacts): Protection {
  const { session, isGuarded, lease, standby } = facts;
  const state = lease?.state;
  return {
    sessionId: session.id,
    repo: session.repo,
    sandbox: lease?.terms.id ?? null,
    checkpointAt:
      standby?.sessionIds.includes(session.id) && standby.sync.sent
        ? new Date(standby.sync.sentAt).toISOString()
        : null,
    standbyUsd: state ? costOf(state.meter, state.spec.usdPerHour, state.updatedAt).computeUsd : 0,
    staysBehind: standby?.sync.leftBehind ?? [],
    warnings: isGuarded ? warningsOf(facts) : [],
    ...verdictFor(facts),
  };
}
