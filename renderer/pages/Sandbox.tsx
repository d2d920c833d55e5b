import { Clock, Pause, Play, Square } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, useEffect, useState } from 'react';
import { describeLeftovers } from '../../shared/model/leftovers';
import { baseName } from '../../shared/model/repo-path';
import { plainLine } from '../../shared/text/plain-text';
import { askingSessions, canBringBack, controlsOf, countdown, describeProgress } from '../../shared/view/describe';
import { call } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Ports } from '../components/Ports';
import { Spend } from '../components/Spend';
import { Status, toneOf } from '../components/Status';
import { QuestionCard } from '../conversation/QuestionCard';
import { SessionChooser } from '../conversation/SessionChooser';
import { useApp, useNow, useSandbox } from '../stores/app';
import { goTo, openModal } from '../stores/navigation';
import { attempt, dismissQuestionOf } from '../stores/toasts';
import { AgentTab, ShellTab, type TabProps } from '../terminal/tabs';
import { Details } from './Details';
import { describeTroubles, summarise } from './SandboxRow';

const TABS = { Agent: AgentTab, Shell: ShellTab, Details };
type Tab = keyof typeof TABS;
const TAB_NAMES = Object.keys(TABS) as Tab[];
const ARROW_STEPS: Partial<Record<string, number>> = { ArrowRight: 1, ArrowLeft: -1 };

function Controls({ view, session }: TabProps): ReactElement {
  const { id } = view;
  const sessionId = session.sessionId ?? undefined;
  const can = controlsOf(view);
  const isBusy = useApp((state) => id in state.busy);
  const control = (action: 'pause' | 'resume' | 'stop') => (): void =>
    attempt(() => call('control', { id, action }), id);
  const buttons = [
    ['Extend', Clock, can.extend, () => openModal({ name: 'extend', id })],
    ['Pause', Pause, can.pause, control('pause')],
    ['Resume', Play, can.resume, control('resume')],
    ['Stop', Square, can.stop, control('stop')],
  ] as const;
  return (
    <div className="actions">
      {buttons.map(
        ([text, Icon, isOffered, onClick]) =>
          isOffered && (
            <button key={text} className="button" disabled={isBusy} onClick={onClick}>
              <Icon size={13} aria-hidden /> {text}
            </button>
          ),
      )}
      {canBringBack(view) ? (
        <button className="button primary" onClick={() => openModal({ name: 'bringBack', id })}>
          Bring back
        </button>
      ) : (
        view.handedOff && (
          <>
            <button className="button" onClick={() => openModal({ name: 'undo', repo: view.repo, sandbox: id })}>
              Undo the return
            </button>
            <button className="button primary" onClick={() => attempt(() => call('reopen', { id, sessionId }), id)}>
              Reopen in a terminal
            </button>
          </>
        )
      )}
    </div>
  );
}

function Header({ view, session }: TabProps): ReactElement {
  const now = useNow();
  const busy = useApp((state) => state.busy[view.id]?.doing);
  const left = countdown(view, now);
  const hasNotes = view.work === 'away' && view.state !== 'lost';
  const notes = hasNotes ? [...describeTroubles(view, now), view.checkpointError] : [];
  const billing = view.billedUntil ? 'Its VM is still billed' : 'The meter is off';
  return (
    <header className="sandbox-header">
      <div className="title">
        <div className="row-text">
          <h1 className="clipped">
            {plainLine(baseName(view.repo))} <span className="muted">{view.id}</span>
          </h1>
          <p className="muted clipped">{summarise(view)}</p>
        </div>
        <Controls view={view} session={session} />
      </div>
      {view.state === 'lost' && view.work === 'away' && (
        <ErrorNote error={{ code: 'sandbox_lost', message: view.detail ?? '', hint: '' }} sandbox={view.id} />
      )}
      <Warnings texts={[...notes.filter((note) => note !== null), ...describeLeftovers(view.id, view.leftInSandbox)]} />
      <div className="figures">
        <div>
          <Status tone={busy ? 'busy' : toneOf(view)} text={busy ?? describeProgress(view)} />
          <p className="small muted indented">{left ? `${left} left` : billing}</p>
        </div>
        <Spend view={view} />
      </div>
      {view.state === 'running' && <Ports key={view.id} id={view.id} />}
    </header>
  );
}

export function Sandbox({ id }: { id: string }): ReactElement {
  const view = useSandbox(id);
  const [tab, setTab] = useState<Tab>('Agent');
  // The page opens on a session that has a question, and after that only the user changes it.
  const [chosen, choose] = useState(() => Math.max(0, view?.sessions.findIndex(({ question }) => question) ?? 0));
  const session = view?.sessions[chosen] ?? view?.sessions[0];
  useEffect(() => dismissQuestionOf(id), [id]);
  if (!view || !session)
    return (
      <div className="page">
        <h1>{id} is gone</h1>
        <p className="empty">
          It has been removed. What it cost is still under Costs.{' '}
          <button className="link" onClick={() => goTo({ name: 'overview' })}>
            Back to the overview
          </button>
        </p>
      </div>
    );
  const switchTabByArrow = ({ key }: KeyboardEvent): void => {
    const step = ARROW_STEPS[key] ?? 0;
    const next = TAB_NAMES.at((TAB_NAMES.indexOf(tab) + step) % TAB_NAMES.length) ?? tab;
    setTab(next);
    if (step !== 0) document.getElementById(`tab-${next}`)?.focus();
  };
  const Panel = TABS[tab];
  const asking = askingSessions(view);
  const shownAsking = asking.find((each) => each === session) ?? asking[0];
  return (
    <div className="page filling">
      <Header view={view} session={session} />
      {view.sessions.length > 1 && <SessionChooser sessions={view.sessions} chosen={chosen} onChoose={choose} />}
      {shownAsking && <QuestionCard key={shownAsking.question.id} view={view} session={shownAsking} />}
      <div className="tabs" role="tablist" aria-label="Views" onKeyDown={switchTabByArrow}>
        {TAB_NAMES.map((name) => (
          <button
            key={name}
            id={`tab-${name}`}
            role="tab"
            aria-selected={name === tab}
            tabIndex={name === tab ? 0 : -1}
            onClick={() => setTab(name)}
          >
            {name}
            {name === 'Details' && view.denied.length > 0 && <span className="count">{view.denied.length} denied</span>}
          </button>
        ))}
      </div>
      <div className="panel" role="tabpanel" aria-labelledby={`tab-${tab}`}>
        <Panel key={tab === 'Agent' ? chosen : tab} view={view} session={session} />
      </div>
    </div>
  );
}
