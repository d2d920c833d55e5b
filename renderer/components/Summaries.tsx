import type { ReactElement } from 'react';
import type { AgentName } from '../../shared/model/agents';
import { sessionLabel } from '../../shared/view/session-names';
import { Markdown } from './Markdown';

interface Props {
  sessions: readonly { agent: AgentName; sessionId: string | null; summary: string | null }[];
}

/** What each session's agent said last. */
export function Summaries({ sessions }: Props): ReactElement | null {
  if (sessions.every(({ summary }) => !summary)) return null;
  return (
    <blockquote className="summaries" aria-label="The agent’s summary" tabIndex={0}>
      {sessions.map(
        (session, position) =>
          session.summary && (
            <div key={position}>
              {sessions.length > 1 && <p className="small muted">{sessionLabel(sessions, session)}</p>}
              <Markdown text={session.summary} />
            </div>
          ),
      )}
    </blockquote>
  );
}
