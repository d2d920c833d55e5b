import type { ReactElement } from 'react';
import type { AppRequest } from '../shared/api';
import { canBringBack, describeCost, describeState, describeTimeLeft } from '../shared/describe';
import { plainLine } from '../shared/plain-text';
import { baseName } from '../shared/repo-path';
import { AGENT_TITLES } from '../shared/spec';
import type { SandboxView, SessionView } from '../shared/views';
import { Status, type Tone } from './Status';
import { request, useApp, useNow } from './store';

const TONES: Record<SandboxView['agentState'] | 'idle', Tone> = {
  working: 'active',
  done: 'good',
  waiting: 'attention',
  failed: 'attention',
  interrupted: 'quiet',
  none: 'quiet',
  idle: 'quiet',
};

function Action({ text, what }: { text: string; what: AppRequest & { id: string } }): ReactElement {
  const isBusy = useApp((state) => what.id in state.busy);
  return (
    <button disabled={isBusy} onClick={() => request(what)}>
      {text}
    </button>
  );
}

function Subject({
  id,
  repo,
  facts,
  note,
}: {
  id: string;
  repo: string;
  facts: (string | null)[];
  note: string | null;
}): ReactElement {
  const busy = useApp((state) => state.busy[id]);
  const line = busy ? `${busy}…` : note;
  return (
    <div className="subject">
      <p>
        <strong title={repo}>{plainLine(baseName(repo))}</strong>
        <span>{plainLine(facts.filter(Boolean).join(' · '))}</span>
      </p>
      {line && <p className="note">{plainLine(line)}</p>}
    </div>
  );
}

export function SessionRow({ session: { id, agent, repo, cwd, activity } }: { session: SessionView }): ReactElement {
  return (
    <li>
      <Subject id={id} repo={repo} facts={[AGENT_TITLES[agent]]} note={cwd} />
      <Status tone={TONES[activity ?? 'idle']} text={activity ?? 'closed'} />
      <span />
      <Action text="Hand off" what={{ action: 'handOff', id }} />
    </li>
  );
}

function statusOf(view: SandboxView, now: number): { tone: Tone; text: string } {
  if (view.work === 'home') return { tone: 'good', text: 'home' };
  if (view.work === 'fetched') return { tone: 'attention', text: 'not merged' };
  if (view.state === 'running') return { tone: TONES[view.agentState], text: view.agentState };
  return {
    tone: view.state === 'lost' || view.state === 'unreachable' ? 'attention' : 'quiet',
    text: describeState(view, now),
  };
}

export function SandboxRow({ view }: { view: SandboxView }): ReactElement {
  const now = useNow();
  const left = describeTimeLeft(view, now);
  const note = (view.work === 'away' ? (view.unreachableBecause ?? view.detail) : null) ?? view.lastStep;
  return (
    <li>
      <Subject
        id={view.id}
        repo={view.repo}
        facts={[view.branch, AGENT_TITLES[view.agent], `${view.id} on ${view.host}`]}
        note={note}
      />
      <Status {...statusOf(view, now)} />
      <div className="figures">
        <p>{describeCost(view)}</p>
        {left && <p className="note">{left} left</p>}
      </div>
      {canBringBack(view) && <Action text="Bring back" what={{ action: 'bringBack', id: view.id }} />}
    </li>
  );
}
