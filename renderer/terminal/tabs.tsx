import { SendHorizontal, SquareTerminal } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, useState } from 'react';
import { plural } from '../../shared/text/quantities';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { Form } from '../components/fields';
import { useApp } from '../stores/app';
import { attempt } from '../stores/toasts';
import { useLoaded, useTask } from '../use-task';
import { Pane } from './Pane';

const hasSession = ({ work, handedOff, lastKnownState }: SandboxView): boolean =>
  work === 'away' && handedOff && lastKnownState !== 'lost';

function PromptBox({ view: { id, queued, agentState } }: { view: SandboxView }): ReactElement {
  const [prompt, setPrompt] = useState('');
  const { isRunning, error, run } = useTask();
  const send = (): void => {
    if (prompt.trim() && !isRunning) run(() => call('send', { id, prompt }).then(() => setPrompt('')));
  };
  const onKey = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    send();
  };
  return (
    <>
      {error && <ErrorNote error={error} sandbox={id} retry={send} />}
      <Form className="prompt" onSubmit={send}>
        <textarea
          aria-label="Next instruction"
          placeholder={
            agentState === 'working' ? 'The next instruction, for when the agent is free' : 'The next instruction'
          }
          rows={Math.min(5, prompt.split('\n').length)}
          value={prompt}
          readOnly={isRunning}
          onChange={(event) => setPrompt(event.target.value)}
          onKeyDown={onKey}
        />
        {queued > 0 && <span className="small muted">{plural(queued, 'instruction')} queued</span>}
        <button className="button" disabled={isRunning || !prompt.trim()}>
          <SendHorizontal size={13} aria-hidden /> Send
        </button>
      </Form>
    </>
  );
}

export function AgentTab({ view }: { view: SandboxView }): ReactElement {
  const { id } = view;
  const [isDetached, setDetached] = useState(false);
  const isBusy = useApp((state) => id in state.busy);
  if (view.interactive && view.lastKnownState === 'running' && !isDetached)
    return (
      <Pane key="agent" id={id} kind="agent" onEnd={() => setDetached(true)}>
        <button className="button" onClick={() => setDetached(true)}>
          Detach
        </button>
      </Pane>
    );
  const takeOver = (): void =>
    attempt(() => call('openTerminal', { id, kind: 'agent' }).then(() => setDetached(false)), id);
  return (
    <>
      <Pane key="log" id={id} kind="log">
        {hasSession(view) && (
          <button className="button" disabled={isBusy || view.state === 'paused'} onClick={takeOver}>
            <SquareTerminal size={13} aria-hidden /> Take over
          </button>
        )}
      </Pane>
      {hasSession(view) && <PromptBox view={view} />}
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
