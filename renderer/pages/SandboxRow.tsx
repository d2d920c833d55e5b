import type { ReactElement } from 'react';
import { AGENT_TITLES } from '../../shared/model/agents';
import { baseName } from '../../shared/model/repo-path';
import { plainLine } from '../../shared/text/plain-text';
import { canBringBack, countdown, describeAge, describeProgress, describeRetry } from '../../shared/view/describe';
import type { SandboxView } from '../../shared/view/views';
import { Spend } from '../components/Spend';
import { Status, toneOf } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { goTo, openModal } from '../stores/navigation';

const NETWORKS = { open: 'open network', allowlist: 'allowlist', none: 'no network' };

export function factsOf({ branch, agent, host, size, network }: SandboxView): string {
  return plainLine([branch, AGENT_TITLES[agent], host, size, NETWORKS[network.mode]].filter(Boolean).join(' · '));
}

export function lastKnown(view: SandboxView, now: number): string {
  const was = describeProgress({ ...view, state: view.lastKnownState });
  return `${view.host} can’t be reached. Last seen ${describeAge(view.seenAt, now)}: ${was}.`;
}

export function SandboxRow({ view }: { view: SandboxView }): ReactElement {
  const { id, work, state } = view;
  const now = useNow();
  const busy = useApp((app) => app.busy[id]?.doing);
  const left = countdown(view, now);
  const trouble =
    work === 'away'
      ? state === 'unreachable'
        ? lastKnown(view, now)
        : (describeRetry(view, now) ?? view.detail)
      : view.partlyHome
        ? 'Some of its work is still in the sandbox.'
        : null;
  return (
    <li className="row sandbox">
      <div className="subject">
        <p className="clipped">
          <button className="stretched" onClick={() => goTo({ name: 'sandbox', id })}>
            {plainLine(baseName(view.repo))}
          </button>{' '}
          <span className="muted">{factsOf(view)}</span>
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
