import { type ErrorReport, LidhopError, reportOf } from '../../shared/model/errors';
import { type Protection, unprotectedBy } from '../../shared/rules/protection';
import type { SessionView } from '../../shared/view/views';
import type { Lease } from './lease';

export type Verdict = Pick<Protection, 'state' | 'detail' | 'reason' | 'fix'>;

export interface SessionStanding {
  session: SessionView;
  /** It is the one session of its repo that is guarded. */
  isChosen: boolean;
  lease: Lease | undefined;
  problem: ErrorReport | null;
  isReady: boolean;
  /** What its standby is waiting for. */
  doing: string;
}

const plain = (state: Verdict['state'], detail: string): Verdict => ({ state, detail, reason: null, fix: null });

/** What a closed lid would mean for one session. */
export function verdictFor({ session, isChosen, lease, problem, isReady, doing }: SessionStanding): Verdict {
  if (lease?.sessionId === session.id && lease.holdsAgent) {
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
    return plain('idle', 'the agent is waiting for your answer, and will still be waiting when the lid opens');
  if (session.activity !== 'working') return plain('idle', 'there is no work to move');
  if (!isChosen)
    return unprotectedBy(
      reportOf(new LidhopError('other_session', 'Another session in this repo is the protected one.')),
    );
  return isReady ? plain('ready', `${lease?.terms.host.name ?? ''} is standing by`) : plain('preparing', doing);
}
