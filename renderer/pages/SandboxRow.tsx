import type { ReactElement } from 'react';
import { AGENT_TITLES } from '../../shared/model/agents';
import { baseName } from '../../shared/model/repo-path';
import { plainLine } from '../../shared/text/plain-text';
import { canBringBack, countdown, describeProgress, describeRetry } from '../../shared/view/describe';
import { describeAge } from '../../shared/view/short-forms';
import type { SandboxView } from '../../shared/view/views';
import { Spend } from '../components/Spend';
import { Status, toneOf } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { goTo, openModal } from '../stores/navigation';

const NETWORKS = { open: 'open network', allowlist: 'allowlist', none: 'no network' };

export function summarise({ branch, agent, host, size, network }: SandboxView): string {
  return plainLine([branch, AGENT_TITLES[agent], host, size, NETWORKS[network.mode]].filter(Boolean).join(' · '));
}

/** What is wrong with a sandbox whose work is away, if anything. */
export function describeTrouble(view: SandboxView, now: number): string | null {
  if (view.state !== 'unreachable') return describeRetry(view, now) ?? view.detail;
  const lastProgress = describeProgress({ ...view, state: view.lastKnownState });
  return `${view.host} can’t be reached. Last seen ${describeAge(view.seenAt, now)}: ${lastProgress}.`;
}

export function SandboxRow({ view }: { view: SandboxView }): ReactElement {
  const { id, work } = view;
  const now = useNow();
  const busy = useApp((app) => app.busy[id]?.doing);
  const left = countdown(view, now);
  const leftBehind = view.partlyHome ? 'Some of its work is still in the sandbox.' : null;
  const trouble = work === 'away' ? describeTrouble(view, now) : leftBehind;
  return (
    <li className="row sandbox">
      <div className="row-text">
        <p className="clipped">
          <button className="stretched" onClick={() => goTo({ name: 'sandbox', id })}>
            {plainLine(baseName(view.repo))}
          </button>{' '}
          <span className="muted">{summarise(view)}</span>
        </p>
        <p className="small muted clipped">{plainLine(busy ? `${busy}…` : (trouble ?? view.lastStep ?? id))}</p>
      </div>
      <div>
        <Status tone={toneOf(view)} text={describeProgress(view)} />
        {left && <p className="small muted indented">{left} left</p>}
      </div>
      <Spend view={view} />
      <div className="actions">
        {canBringBack(view) && (
          <button className="button" onClick={() => openModal({ name: 'bringBack', id })}>
            Bring back
          </button>
        )}
      </div>
    </li>
  );
}
