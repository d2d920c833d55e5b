import { Clock, Pause, Play, Square } from 'lucide-react';
import type { ReactElement } from 'react';
import { describeLeftovers } from '../../shared/model/leftovers';
import { plainLine } from '../../shared/text/plain-text';
import { listSome } from '../../shared/text/quantities';
import {
  canBringBack,
  controlsOf,
  countdown,
  describeProgress,
  describeRestart,
  isOutOfBudget,
} from '../../shared/view/describe';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ActionButton } from '../components/ActionButton';
import { ErrorNote, TaskError, Warnings } from '../components/ErrorNote';
import { Ports } from '../components/Ports';
import { Spend } from '../components/Spend';
import { Status, StatusIcon, toneOf } from '../components/Status';
import { actionFor } from '../sandbox-actions';
import { useApp, useIsOpenHere, useNow, useRepoNames, useTitle } from '../stores/app';
import { openModal } from '../stores/navigation';
import type { TabProps } from '../terminal/tabs';
import { type Task, useTask } from '../use-task';
import { describeTroubles, summarise } from './SandboxRow';

function Controls({ view, session, task }: TabProps & { task: Task }): ReactElement {
  const { id } = view;
  const sessionId = session.sessionId ?? undefined;
  const can = controlsOf(view);
  const isBusy = useApp((state) => id in state.busy) || task.isRunning;
  const isOpenHere = useIsOpenHere({ sessions: [session] });
  const control = (action: 'pause' | 'resume' | 'stop') => (): void => task.run(() => call('control', { id, action }));
  const extend = isOutOfBudget(view)
    ? actionFor('raiseBudget', id)
    : { label: 'Extend', onClick: () => openModal({ name: 'extend', id }) };
  const buttons = [
    [extend.label, Clock, can.extend, extend.onClick],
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
      {canBringBack(view) && <ActionButton action={actionFor('bringBack', id)} subject={id} isPrimary />}
      {view.work === 'home' && view.handedOff && view.returnedTo === null && (
        <>
          <button className="button" onClick={() => openModal({ name: 'undo', repo: view.repo, sandbox: id })}>
            Undo the return
          </button>
          {!isOpenHere && (
            <button
              className="button primary"
              disabled={isBusy}
              onClick={() => task.run(() => call('reopen', { id, sessionId }))}
            >
              Reopen in a terminal
            </button>
          )}
        </>
      )}
    </div>
  );
}

function Conflicts({ view: { id, conflicts }, task }: { view: SandboxView; task: Task }): ReactElement {
  return (
    <div className="callout attention">
      <StatusIcon tone="attention" />
      <div>
        <p>The return left conflicts in {plainLine(listSome(conflicts, 10))}.</p>
        <p className="muted">This goes once you have saved each without conflict marks.</p>
      </div>
      <button className="button" onClick={() => task.run(() => call('resolveConflicts', { id }))}>
        Mark as resolved
      </button>
    </div>
  );
}

function describeMeter(view: SandboxView, now: number): string {
  const left = countdown(view, now);
  if (left) return `${left} left`;
  if (view.billedUntil) return 'Its VM is still billed';
  return controlsOf(view).resume ? `The meter is off. Resume starts it, ${describeRestart(view)}.` : 'The meter is off';
}

export function SandboxHeader({ view, session }: TabProps): ReactElement {
  const now = useNow();
  const task = useTask();
  const title = useTitle(view);
  const repo = useRepoNames()(view.repo);
  const busy = useApp((state) => state.busy[view.id]?.doing);
  const hasNotes = view.work === 'away' && view.state !== 'lost';
  const notes = hasNotes ? [...describeTroubles(view, now), view.checkpointError] : [];
  return (
    <header className="sandbox-header">
      <div className="title">
        <div className="row-text">
          <h1 className="clipped" title={title}>
            {title}
          </h1>
          <p className="muted row-facts">
            <span className="clipped" title={view.repo}>
              {repo}
            </span>
            <span>{view.id}</span>
            <span className="clipped yields" title={summarise(view)}>
              {summarise(view)}
            </span>
          </p>
        </div>
        <Controls view={view} session={session} task={task} />
      </div>
      <TaskError task={task} sandbox={view.id} />
      {view.state === 'lost' && view.work === 'away' && (
        <ErrorNote error={{ code: 'sandbox_lost', message: view.detail ?? '', hint: '' }} sandbox={view.id} />
      )}
      {view.conflicts.length > 0 && <Conflicts view={view} task={task} />}
      <Warnings texts={[...notes.filter((note) => note !== null), ...describeLeftovers(view.id, view.leftInSandbox)]} />
      <div className="figures">
        <div>
          <Status tone={busy ? 'busy' : toneOf(view)} text={busy ?? describeProgress(view)} />
          <p className="small muted indented">{describeMeter(view, now)}</p>
        </div>
        <Spend view={view} />
      </div>
      {view.state === 'running' && <Ports key={view.id} id={view.id} />}
    </header>
  );
}
