import type { ReactElement } from 'react';
import { baseName } from '../../shared/model/repo-path';
import { plainLine } from '../../shared/text/plain-text';
import {
  askingSessions,
  canBringBack,
  countdown,
  describeDetails,
  describeProgress,
  describeRetry,
} from '../../shared/view/describe';
import { QUESTION_VERBS, questionSummary } from '../../shared/view/question-text';
import { describeAgents, sessionLabel } from '../../shared/view/session-names';
import { describeAge } from '../../shared/view/short-forms';
import type { SandboxView } from '../../shared/view/views';
import { Spend } from '../components/Spend';
import { Status, toneOf } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { goTo, openModal } from '../stores/navigation';

const NETWORKS = { open: 'open network', allowlist: 'allowlist', none: 'no network' };

export function summarise({ branch, sessions, host, size, network }: SandboxView): string {
  return plainLine([branch, describeAgents(sessions), host, size, NETWORKS[network.mode]].filter(Boolean).join(' · '));
}

/** What is wrong with a sandbox whose work is away, if anything. */
export function describeTroubles(view: SandboxView, now: number): string[] {
  const retry = describeRetry(view, now);
  if (view.state !== 'unreachable') return retry ? [retry] : describeDetails(view);
  const lastProgress = describeProgress({ ...view, state: view.lastKnownState });
  return [`${view.host} can’t be reached. Last seen ${describeAge(view.seenAt, now)}: ${lastProgress}.`];
}

export function SandboxRow({ view }: { view: SandboxView }): ReactElement {
  const { id, work } = view;
  const now = useNow();
  const busy = useApp((app) => app.busy[id]?.doing);
  const left = countdown(view, now);
  const leftBehind = view.partlyHome ? 'Some of its work is still in the sandbox.' : null;
  const trouble = work === 'away' ? describeTroubles(view, now)[0] : leftBehind;
  const [asking] = view.state === 'unreachable' ? [] : askingSessions(view);
  const question =
    asking &&
    `${sessionLabel(view.sessions, asking)} ${QUESTION_VERBS[asking.question.kind]}: ${questionSummary(asking.question, 200)}`;
  return (
    <li className="row sandbox">
      <div className="row-text">
        <p className="clipped">
          <button className="stretched" onClick={() => goTo({ name: 'sandbox', id })}>
            {plainLine(baseName(view.repo))}
          </button>{' '}
          <span className="muted">{summarise(view)}</span>
        </p>
        <p className="small muted clipped">
          {plainLine(busy ? `${busy}…` : (question ?? trouble ?? view.lastStep ?? id))}
        </p>
      </div>
      <div>
        <Status tone={toneOf(view)} text={describeProgress(view)} />
        {left && <p className="small muted indented">{left} left</p>}
      </div>
      <Spend view={view} />
      <div className="actions">
        {asking && (
          <button className="button primary" onClick={() => goTo({ name: 'sandbox', id })}>
            Answer
          </button>
        )}
        {!asking && canBringBack(view) && (
          <button className="button" onClick={() => openModal({ name: 'bringBack', id })}>
            Bring back
          </button>
        )}
      </div>
    </li>
  );
}
