import { SquareTerminal } from 'lucide-react';
import { type ReactElement, type ReactNode, useState } from 'react';
import { describeRestart } from '../../shared/view/describe';
import type { SandboxSession, SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote, TaskError } from '../components/ErrorNote';
import { Waiting } from '../components/Status';
import { PromptBox } from '../conversation/PromptBox';
import { Queue } from '../conversation/Queue';
import { ActionDialog } from '../dialogs/ActionDialog';
import { useApp } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { useLoaded, useTask } from '../use-task';
import { Pane } from './Pane';

const hasSession = ({ work, handedOff, lastKnownState }: SandboxView): boolean =>
  work === 'away' && handedOff && lastKnownState !== 'lost';

export interface TabProps {
  view: SandboxView;
  /** The one that the user has chosen, of the sandbox's sessions. */
  session: SandboxSession;
}

export function AgentTab({ view, session }: TabProps): ReactElement {
  const { id } = view;
  const sessionId = view.sessions.length > 1 ? (session.sessionId ?? undefined) : undefined;
  const [isDetached, setDetached] = useDraft(`detached ${id} ${sessionId ?? ''} ${view.createdAt}`, false);
  const [hasEnded, setEnded] = useState(false);
  const [isAsking, setAsking] = useState(false);
  const isBusy = useApp((state) => id in state.busy);
  const task = useTask();
  if (session.interactive && view.lastKnownState === 'running' && !isDetached && !hasEnded)
    return (
      <Pane key="agent" id={id} sessionId={sessionId} kind="agent" onEnd={() => setEnded(true)}>
        <button className="button" onClick={() => setDetached(true)}>
          Detach
        </button>
      </Pane>
    );
  const takeOver = async (): Promise<void> => {
    await call('openTerminal', { id, sessionId, kind: 'agent' });
    setAsking(false);
    setDetached(undefined);
    setEnded(false);
  };
  const isStopped = view.state === 'stopped';
  return (
    <>
      <TaskError task={task} sandbox={id} />
      <Pane key="log" id={id} sessionId={sessionId} kind="log">
        {hasSession(view) && (
          <button
            className="button"
            disabled={isBusy || view.state === 'paused' || view.state === 'unreachable'}
            onClick={() => (isStopped ? setAsking(true) : task.run(takeOver))}
          >
            <SquareTerminal size={13} aria-hidden /> {isStopped ? 'Take over…' : 'Take over'}
          </button>
        )}
      </Pane>
      {hasSession(view) && (
        <>
          <Queue view={view} />
          <PromptBox view={view} session={session} sessionId={sessionId} />
        </>
      )}
      {isAsking && (
        <ActionDialog
          title={`Start ${id} again?`}
          about={`It has stopped. Taking over starts it and its meter, ${describeRestart(view)}.`}
          action="Start it, and take over"
          sandbox={id}
          work={takeOver}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}

/** Once the shell has ended, what it showed stays until the user opens another. */
function OpenShell({ id, onEnd, children }: { id: string; onEnd: () => void; children: ReactNode }): ReactElement {
  const { error, isLoading, reload } = useLoaded(() => call('openTerminal', { id, kind: 'shell' }));
  if (error) return <ErrorNote error={error} sandbox={id} retry={reload} />;
  if (isLoading) return <Waiting text="Opening a shell" />;
  return (
    <Pane id={id} kind="shell" onEnd={onEnd}>
      {children}
    </Pane>
  );
}

function describeClosedShell(view: SandboxView): string {
  const { lastKnownState: state } = view;
  if (state === 'running') return 'The shell has exited.';
  if (!hasSession(view)) return `The sandbox is ${state}. Hand off again to work in it.`;
  if (state === 'paused') return 'The sandbox is paused.';
  return `The sandbox has stopped. A shell starts it again, ${describeRestart(view)}.`;
}

export function ShellTab({ view }: { view: SandboxView }): ReactElement {
  const { id, lastKnownState: state } = view;
  // A stopped sandbox is started only when asked, since that starts its meter.
  const [shell, setShell] = useState({ number: state === 'running' ? 1 : 0, hasEnded: false });
  const task = useTask();
  const open = async (): Promise<void> => {
    if (state === 'paused') await call('control', { id, action: 'resume' });
    setShell({ number: shell.number + 1, hasEnded: false });
  };
  const isClosed = shell.number === 0 || shell.hasEnded || state === 'paused';
  const button = isClosed && (state === 'running' || hasSession(view)) && (
    <button className="button" disabled={task.isRunning} onClick={() => task.run(open)}>
      {state === 'running' ? 'Open a new shell' : 'Start it, and open a shell'}
    </button>
  );
  const note = isClosed && <p className="muted">{describeClosedShell(view)}</p>;
  return (
    <>
      <TaskError task={task} sandbox={id} />
      {shell.number === 0 ? (
        <div className="waiting stack">
          {note}
          {button}
        </div>
      ) : (
        <>
          <OpenShell key={shell.number} id={id} onEnd={() => setShell({ ...shell, hasEnded: true })}>
            {button}
          </OpenShell>
          {note}
        </>
      )}
    </>
  );
}
