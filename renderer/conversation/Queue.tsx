import type { ReactElement } from 'react';
import { clip, plainLine, plainText } from '../../shared/text/plain-text';
import { sessionLabel } from '../../shared/view/session-names';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { useApp } from '../stores/app';
import { attempt } from '../stores/toasts';

const LONGEST_LINE = 200;

/** The instructions that no agent has been given yet. */
export function Queue({ view: { id, queue, sessions } }: { view: SandboxView }): ReactElement | null {
  const isBusy = useApp((state) => id in state.busy);
  if (queue.length === 0) return null;
  return (
    <ol className="list queue" aria-label="Queued instructions" tabIndex={0}>
      {queue.map(({ id: instructionId, text, sessionId }, position) => {
        const session = sessions.length > 1 && sessions.find((each) => each.sessionId === sessionId);
        const line = plainLine(clip(text.replace(/\s+/g, ' ').trim(), LONGEST_LINE));
        return (
          <li key={instructionId ?? position} className="row">
            <span className="tag">{session ? `Queued for ${sessionLabel(sessions, session)}` : 'Queued'}</span>
            <span className="grow clipped" title={plainText(text)}>
              {line}
            </span>
            {instructionId !== null && (
              <button
                className="button"
                aria-label={`Cancel “${line}”`}
                disabled={isBusy}
                onClick={() => attempt(() => call('cancelInstruction', { id, instructionId }), id)}
              >
                Cancel
              </button>
            )}
          </li>
        );
      })}
    </ol>
  );
}
