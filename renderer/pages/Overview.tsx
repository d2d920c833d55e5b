import type { ReactElement } from 'react';
import { eitherAgent } from '../../shared/model/agents';
import type { AppState } from '../../shared/protocol/app-api';
import type { LidAnswer } from '../../shared/rules/protection';
import { plainLine } from '../../shared/text/plain-text';
import { lidAnswerOf } from '../../shared/view/app-status';
import { Warnings } from '../components/ErrorNote';
import { MessageText } from '../components/MessageText';
import { Section } from '../components/Section';
import { StatusIcon } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { SandboxRow } from './SandboxRow';
import { SessionRow } from './SessionRow';

const AGENT_COMMANDS = eitherAgent((agent) => `\`${agent}\``);

function explainSafe({ checkpointAge, waitingIn }: LidAnswer): string {
  const notes = [
    checkpointAge && `If it closes, the work goes on from a checkpoint that is ${checkpointAge} old.`,
    waitingIn && `The agent in ${waitingIn} will still be waiting for you.`,
  ];
  return notes.filter(Boolean).join(' ') || 'No agent on this computer is in the middle of a task.';
}

function explainUnsafe({ cause, fix }: LidAnswer, { problem, protections }: AppState): string {
  // The note above the page, or a session's row, may show the cause already.
  const isShownElsewhere = problem !== null || protections.some(({ detail }) => detail === cause);
  if (cause && !isShownElsewhere) return `${cause} ${fix ?? ''}`;
  return 'Work that is not protected stops when this computer sleeps.';
}

function LidBanner(): ReactElement {
  const state = useApp();
  const answer = lidAnswerOf(state, useNow());
  const { isSafe, headline, warnings } = answer;
  return (
    <>
      <header className={`lid-banner ${isSafe ? 'good' : 'attention'}`}>
        <StatusIcon tone={isSafe ? 'good' : 'attention'} size={22} />
        <div>
          <h1>{plainLine(headline)}</h1>
          <p className="muted">
            <MessageText text={isSafe ? explainSafe(answer) : explainUnsafe(answer, state)} />
          </p>
        </div>
      </header>
      <Warnings texts={warnings} />
    </>
  );
}

export function Overview(): ReactElement {
  const { sessions, sandboxes } = useApp();
  // A standby is shown with the session that it stands by for.
  const listed = sandboxes.filter(({ automatic, handedOff }) => handedOff || !automatic);
  return (
    <div className="page">
      <LidBanner />
      <Section title="On this computer">
        {sessions.length === 0 ? (
          <p className="empty">
            <MessageText text={`No agent is open. Start ${AGENT_COMMANDS} in a repo, and it appears here.`} />
          </p>
        ) : (
          <ul className="list">
            {sessions.map((session) => (
              <SessionRow key={session.id} session={session} />
            ))}
          </ul>
        )}
      </Section>
      <Section title="Sandboxes">
        {listed.length === 0 ? (
          <p className="empty">None yet. Hand off a session, and it keeps working with the lid closed.</p>
        ) : (
          <ul className="list">
            {listed.map((view) => (
              <SandboxRow key={view.id} view={view} />
            ))}
          </ul>
        )}
      </Section>
    </div>
  );
}
