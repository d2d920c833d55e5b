import type { ReactElement } from 'react';
import type { AgentState } from '../../shared/model/warden-state';
import { sessionLabel } from '../../shared/view/session-names';
import type { SandboxSession } from '../../shared/view/views';
import { Status, type Tone } from '../components/Status';

const TONES: Record<AgentState, Tone> = {
  none: 'quiet',
  working: 'active',
  waiting: 'attention',
  done: 'good',
  failed: 'bad',
  interrupted: 'quiet',
};

interface Props {
  sessions: SandboxSession[];
  /** A position in `sessions`. */
  chosen: number;
  onChoose: (position: number) => void;
}

/** Each session of a sandbox that has several, with how it is doing. */
export function SessionChooser({ sessions, chosen, onChoose }: Props): ReactElement {
  return (
    <div className="session-chooser" role="radiogroup" aria-label="Session">
      {sessions.map((session, position) => (
        <label key={position} className="option">
          <input type="radio" name="session" checked={position === chosen} onChange={() => onChoose(position)} />
          <strong>{sessionLabel(sessions, session)}</strong>{' '}
          <Status
            tone={TONES[session.agentState]}
            text={session.agentState === 'none' ? 'starting' : session.agentState}
          />
        </label>
      ))}
    </div>
  );
}
