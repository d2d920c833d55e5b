import type { ReactElement } from 'react';
import { takeoverIn } from '../../shared/model/timeline';
import { plainLine } from '../../shared/text/plain-text';
import { listSome } from '../../shared/text/quantities';
import {
  askingSessions,
  countdown,
  describeDetails,
  describeProgress,
  describeRetry,
} from '../../shared/view/describe';
import { briefly } from '../../shared/view/notice';
import { describeSpent } from '../../shared/view/payment-text';
import { QUESTION_VERBS, questionSummary } from '../../shared/view/question-text';
import { describeAgents, sessionLabel } from '../../shared/view/session-names';
import { describeAge } from '../../shared/view/short-forms';
import type { SandboxView } from '../../shared/view/views';
import { forWindow } from '../../shared/view/window-text';
import { ActionButton } from '../components/ActionButton';
import { Status, toneOf } from '../components/Status';
import { Time } from '../components/Time';
import { nextAction } from '../sandbox-actions';
import { useApp, useNow, useRepoNames, useTitle } from '../stores/app';
import { goTo } from '../stores/navigation';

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

/** The latest thing worth knowing, if there is one. */
function noteOn(view: SandboxView, now: number): string | null {
  const { work, lastStep, summary, conflicts } = view;
  if (conflicts.length > 0) return `Conflicts in ${listSome(conflicts, 3)}`;
  if (work !== 'away') return view.partlyHome ? 'Some of its work is still in the sandbox.' : null;
  const [asking] = view.state === 'unreachable' ? [] : askingSessions(view);
  if (asking)
    return `${sessionLabel(view.sessions, asking)} ${QUESTION_VERBS[asking.question.kind]}: ${questionSummary(asking.question, 200)}`;
  const [trouble] = describeTroubles(view, now);
  if (trouble) return forWindow(trouble);
  // The last step is a command, unless it is the first line of what the agent said.
  return lastStep && summary?.trim().startsWith(lastStep.replace(/…$/, '')) ? briefly(summary) : lastStep;
}

export function SandboxRow({ view }: { view: SandboxView }): ReactElement {
  const { id } = view;
  const now = useNow();
  const title = useTitle(view);
  const repo = useRepoNames()(view.repo);
  const busy = useApp((app) => app.busy[id]?.doing);
  const left = view.overallState === 'done' ? null : countdown(view, now);
  const note = busy ? `${busy}…` : noteOn(view, now);
  return (
    <li className="row sandbox" aria-label={`${repo} ${id}`}>
      <div className="row-text">
        <p className="clipped">
          <button className="stretched" onClick={() => goTo({ name: 'sandbox', id })}>
            {title}
          </button>
        </p>
        <p className="small muted row-facts">
          <span className="clipped" title={view.repo}>
            {repo}
          </span>
          <span>{id}</span>
          <Time at={takeoverIn(view.timeline)?.at ?? view.createdAt} />
        </p>
        {note && <p className="small muted clipped">{plainLine(note.replace(/\s+/g, ' '))}</p>}
      </div>
      <div>
        <Status tone={toneOf(view)} text={describeProgress(view)} />
        <p className="small muted indented amounts">
          <span>{describeSpent(view)}</span> {left && <span>{left} left</span>}
        </p>
      </div>
      <div className="actions">
        <ActionButton action={nextAction(view)} subject={id} isPrimary={askingSessions(view).length > 0} />
      </div>
    </li>
  );
}
