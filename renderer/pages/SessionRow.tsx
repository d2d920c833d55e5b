import type { ReactElement, ReactNode } from 'react';
import { AGENT_TITLES } from '../../shared/model/agents';
import { CANNOT_MOVE, holderOf, type Protection } from '../../shared/rules/protection';
import { plainLine } from '../../shared/text/plain-text';
import { formatUsd, listSome } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/handoff-views';
import { call } from '../bridge';
import { ActionButton } from '../components/ActionButton';
import { remedyFor } from '../components/ErrorNote';
import { MessageText } from '../components/MessageText';
import { Status, type Tone } from '../components/Status';
import { Time } from '../components/Time';
import type { ButtonAction } from '../sandbox-actions';
import { useApp, useRepoNames } from '../stores/app';
import { openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';

const ACTIVITY_TONES = { working: 'active', idle: 'quiet', waiting: 'attention' } as const;
const PROTECTION: Record<Protection['state'] | 'moved' | 'manual', [Tone, string]> = {
  moved: ['quiet', 'moved'],
  manual: ['unknown', 'manual'],
  ready: ['good', 'protected'],
  idle: ['good', 'automatic'],
  preparing: ['busy', 'getting ready'],
  unprotected: ['attention', 'not protected'],
  held: ['attention', 'held'],
};

const isRepairedByAgreeing = (reason: string | null): boolean =>
  ['fence_missing', 'rule_dropped', 'rule_broken', 'unknown_host', 'no_host'].includes(reason ?? '');

function describeProtection({ state, detail, fix, reason, standbyUsd, staysBehind, warnings }: Protection): string {
  const hasButton = state === 'held' || remedyFor(reason) !== undefined || isRepairedByAgreeing(reason);
  return [
    `${detail.replace(/^the/, 'The').replace(/\.$/, '')}${standbyUsd > 0 ? ` (standby ${formatUsd(standbyUsd)})` : ''}.`,
    !hasButton && fix,
    ...warnings,
    staysBehind.length > 0 &&
      `Stays on the laptop: ${listSome(
        staysBehind.map(({ path }) => plainLine(path)),
        3,
      )}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function SessionRow({ session }: { session: SessionView }): ReactElement {
  const { id, agent, repo, activity, updatedAt } = session;
  const protection = useApp(({ protections }) => protections.find(({ sessionId }) => sessionId === id));
  const movedTo = useApp(({ sandboxes }) => holderOf(id, sandboxes)?.id);
  const title = useApp(({ titles }) => titles[id]);
  const nameOf = useRepoNames();
  const busy = useApp((state) => state.busy[id]?.doing);
  // The sandbox that owns the session, or may own it.
  const holder = movedTo ?? (protection?.state === 'held' ? protection.sandbox : null);
  const [stateTone, label] = PROTECTION[movedTo ? 'moved' : (protection?.state ?? 'manual')];
  const tone = stateTone === 'good' && protection?.warnings.length ? 'attention' : stateTone;
  const protect: ButtonAction = {
    label: protection ? 'Repair…' : 'Protect…',
    onClick: () => openModal({ name: 'auto', repo }),
  };
  const remedy = !protection || isRepairedByAgreeing(protection.reason) ? protect : remedyFor(protection.reason);
  const handOff: ButtonAction = { label: 'Hand off', onClick: () => openModal({ name: 'handOff', session }) };
  const actions: (ButtonAction | undefined)[] = holder
    ? [
        { label: 'Keep here', onClick: () => attempt(() => call('control', { id: holder, action: 'keep' }), holder) },
        { label: 'Bring back', onClick: () => openModal({ name: 'bringBack', id: holder }) },
      ]
    : [remedy, protection?.reason === CANNOT_MOVE ? undefined : handOff];
  const note = (): ReactNode => {
    if (busy) return `${busy}…`;
    if (movedTo) return `This session has moved to ${movedTo}.`;
    return protection && <MessageText text={describeProtection(protection)} />;
  };
  return (
    <li className="row session" aria-label={`${nameOf(repo)} ${id.slice(-8)}`}>
      <div className="row-text">
        <p className="clipped">
          <strong>{plainLine(title ?? `${AGENT_TITLES[agent]} session`)}</strong>
        </p>
        <p className="small muted row-facts">
          <span className="clipped" title={repo}>
            {nameOf(repo)}
          </span>
          <span>{AGENT_TITLES[agent]}</span>
          <span title={id}>…{id.slice(-6)}</span>
          <Time at={updatedAt} />
        </p>
        <p className="small muted">{note()}</p>
      </div>
      <div className="statuses">
        <Status tone={ACTIVITY_TONES[activity ?? 'idle']} text={activity ?? 'closed'} />
        <Status tone={tone} text={label} />
      </div>
      <div className="actions">
        {actions.map((action) => action && <ActionButton key={action.label} action={action} subject={holder ?? id} />)}
      </div>
    </li>
  );
}
