import type { ReactElement } from 'react';
import { AGENT_TITLES } from '../../shared/model/agents';
import { baseName } from '../../shared/model/repo-path';
import type { Protection } from '../../shared/rules/protection';
import { plainLine } from '../../shared/text/plain-text';
import { formatUsd, listSome } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/views';
import { call } from '../bridge';
import { type Remedy, remedyFor } from '../components/ErrorNote';
import { Prose } from '../components/Prose';
import { Status, type Tone } from '../components/Status';
import { useApp } from '../stores/app';
import { openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';

const ACTIVITY_TONES = { working: 'active', idle: 'quiet', waiting: 'attention' } as const;
const PROTECTION: Record<Protection['state'], [Tone, string]> = {
  ready: ['good', 'protected'],
  idle: ['good', 'automatic'],
  preparing: ['busy', 'getting ready'],
  unprotected: ['attention', 'not protected'],
  held: ['attention', 'held'],
};

function noteOn({ state, detail, fix, reason, standbyUsd, staysBehind, warnings }: Protection): string {
  const hasButton = state === 'held' || remedyFor(reason) !== undefined || reason === 'fence_missing';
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
  const { id, agent, repo, cwd, activity } = session;
  const protection = useApp(({ protections }) => protections.find(({ sessionId }) => sessionId === id));
  const moved = useApp(
    ({ sandboxes }) => sandboxes.find((view) => view.sessionId === id && view.work === 'away' && view.handedOff)?.id,
  );
  const busy = useApp((state) => state.busy[id]?.doing);
  const fenced = moved ?? (protection?.state === 'held' ? protection.sandbox : null);
  const [usualTone, word] = protection ? PROTECTION[protection.state] : (['unknown', 'manual'] as const);
  const tone = usualTone === 'good' && protection?.warnings.length ? 'attention' : usualTone;
  const automate: Remedy = [protection ? 'Repair…' : 'Protect…', () => openModal({ name: 'auto', repo })];
  const first = !protection || protection.reason === 'fence_missing' ? automate : remedyFor(protection.reason);
  const actions: (Remedy | undefined)[] = fenced
    ? [
        ['Keep here', () => attempt(() => call('control', { id: fenced, action: 'keep' }), fenced)],
        ['Bring back', () => openModal({ name: 'bringBack', id: fenced })],
      ]
    : [first, ['Hand off', () => openModal({ name: 'handOff', session })]];
  return (
    <li className="row session">
      <div className="subject">
        <p className="clipped">
          <strong>{plainLine(baseName(repo))}</strong> <span className="muted">{AGENT_TITLES[agent]}</span>
        </p>
        <p className="small muted">
          {busy ? (
            `${busy}…`
          ) : moved ? (
            `This session has moved to ${moved}.`
          ) : protection ? (
            <Prose text={noteOn(protection)} />
          ) : (
            plainLine(cwd)
          )}
        </p>
      </div>
      <Status tone={ACTIVITY_TONES[activity ?? 'idle']} text={activity ?? 'closed'} />
      <Status tone={tone} text={word} />
      <div className="actions">
        {actions.map(
          (action) =>
            action && (
              <button key={action[0]} className="button" disabled={busy !== undefined} onClick={action[1]}>
                {action[0]}
              </button>
            ),
        )}
      </div>
    </li>
  );
}
