import { SendHorizontal } from 'lucide-react';
import type { KeyboardEvent, ReactElement } from 'react';
import { describeRestart } from '../../shared/view/describe';
import { sessionLabel } from '../../shared/view/session-names';
import type { SandboxSession, SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { TaskError } from '../components/ErrorNote';
import { Form } from '../components/fields';
import { sendDraft, setDraftText, useDraftText } from '../stores/drafts';
import { useTask } from '../use-task';

interface Props {
  view: SandboxView;
  /** Undefined where the sandbox has only one. */
  sessionId?: string;
  session: SandboxSession;
}

function placeholderFor({ view: { sessions }, session }: Props): string {
  const instruction = `The next instruction${sessions.length > 1 ? ` to ${sessionLabel(sessions, session)}` : ''}`;
  if (session.question) return `${instruction}, for after your answer`;
  return session.agentState === 'working' ? `${instruction}, for when it is free` : instruction;
}

export function PromptBox(props: Props): ReactElement {
  const { view, session, sessionId } = props;
  const { id } = view;
  const draftKey = `instruction ${id} ${sessionId ?? ''}`;
  const text = useDraftText(draftKey);
  const task = useTask();
  const { isRunning, run } = task;
  const send = (): void => {
    if (text.trim() && !isRunning)
      run(() => sendDraft(draftKey, (prompt, instructionId) => call('send', { id, sessionId, instructionId, prompt })));
  };
  const onKey = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    send();
  };
  return (
    <>
      <TaskError task={task} sandbox={id} />
      <Form className="prompt" task={task} onSubmit={send}>
        <textarea
          aria-label="Next instruction"
          placeholder={placeholderFor(props)}
          rows={Math.min(5, text.split('\n').length)}
          value={text}
          readOnly={isRunning}
          onChange={(event) => setDraftText(draftKey, event.target.value)}
          onKeyDown={onKey}
        />
        <button className="button" disabled={isRunning || !text.trim()}>
          <SendHorizontal size={13} aria-hidden /> Send
        </button>
      </Form>
      {view.state === 'stopped' && !session.question && (
        <p className="small muted">Sending starts the sandbox again, {describeRestart(view)}.</p>
      )}
    </>
  );
}
