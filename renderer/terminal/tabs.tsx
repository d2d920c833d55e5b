import { SquareTerminal } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { SandboxSession, SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { PromptBox } from '../conversation/PromptBox';
import { Queue } from '../conversation/Queue';
import { useApp } from '../stores/app';
import { attempt } from '../stores/toasts';
import { useLoaded } from '../use-task';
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
  const [isDetached, setDetached] = useState(false);
  const isBusy = useApp((state) => id in state.busy);
  if (session.interactive && view.lastKnownState === 'running' && !isDetached)
    return (
      <Pane key="agent" id={id} sessionId={sessionId} kind="agent" onEnd={() => setDetached(true)}>
        <button className="button" onClick={() => setDetached(true)}>
          Detach
        </button>
      </Pane>
    );
  const takeOver = (): void =>
    attempt(() => call('openTerminal', { id, sessionId, kind: 'agent' }).then(() => setDetached(false)), id);
  return (
    <>
      <Pane key="log" id={id} sessionId={sessionId} kind="log">
        {hasSession(view) && (
          <button className="button" disabled={isBusy || view.state === 'paused'} onClick={takeOver}>
            <SquareTerminal size={13} aria-hidden /> Take over
          </button>
        )}
      </Pane>
      {hasSession(view) && (
        <>
          <Queue view={view} />
          <PromptBox view={view} session={session} sessionId={sessionId} />
        </>
      )}
    </>
  );
}

function OpenShell({ id, onEnd }: { id: string; onEnd: () => void }): ReactElement {
  const { error, isLoading, reload } = useLoaded(() => call('openTerminal', { id, kind: 'shell' }));
  if (error) return <ErrorNote error={error} sandbox={id} retry={reload} />;
  if (!isLoading) return <Pane id={id} kind="shell" onEnd={onEnd} />;
  return (
    <div className="waiting">
      <Status tone="busy" text="Opening a shell" />
    </div>
  );
}

export function ShellTab({ view }: { view: SandboxView }): ReactElement {
  const { id, lastKnownState: state } = view;
  const [hasEnded, setEnded] = useState(false);
  if (state === 'running' && !hasEnded) return <OpenShell id={id} onEnd={() => setEnded(true)} />;
  // A stopped sandbox is started only when asked, since that starts its meter.
  const open = (): void =>
    attempt(async () => {
      if (state === 'paused') await call('control', { id, action: 'resume' });
      else await call('openTerminal', { id, kind: 'shell' });
      setEnded(false);
    }, id);
  const canOpen = state === 'running' || hasSession(view);
  return (
    <div className="waiting stack">
      <p className="muted">
        {state === 'running'
          ? 'The shell has exited.'
          : `The sandbox is ${state}.${canOpen ? '' : ' Hand off again to work in it.'}`}
      </p>
      {canOpen && (
        <button className="button" onClick={open}>
          {state === 'running' ? 'Open a new shell' : 'Start it, and open a shell'}
        </button>
      )}
    </div>
  );
}
