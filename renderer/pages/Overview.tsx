import type { ReactElement } from 'react';
import { eitherAgent } from '../../shared/model/agents';
import { messageOf } from '../../shared/model/errors';
import type { AppState } from '../../shared/protocol/app-api';
import type { LidAnswer } from '../../shared/rules/protection';
import { plainLine } from '../../shared/text/plain-text';
import { groupOf, lidAnswerOf, type SandboxGroup } from '../../shared/view/app-status';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { Warnings } from '../components/ErrorNote';
import { MessageText } from '../components/MessageText';
import { Section } from '../components/Section';
import { StatusIcon } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { openModal } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { Reports } from './Reports';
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

const GROUP_TITLES: Record<SandboxGroup, string> = { needsYou: 'Needs you', working: 'Working', finished: 'Finished' };

/** Brings home, one after another, whatever merges with no conflict or warning. */
async function bringAllBack(views: SandboxView[]): Promise<void> {
  const left: string[] = [];
  for (const { id } of views) {
    const outcome = await call('bringBackIfClean', { id }).then(
      ({ isHome }) => (isHome ? null : `${id} needs your review.`),
      (error: unknown) => `${id}: ${messageOf(error)}`,
    );
    if (outcome) left.push(outcome);
  }
  showToast({ title: `${views.length - left.length} of ${views.length} came home`, body: left.join('\n') });
}

function Group({ group, views }: { group: SandboxGroup; views: SandboxView[] }): ReactElement | null {
  const { isRunning, run } = useTask();
  const members = views.filter((view) => groupOf(view) === group);
  if (members.length === 0) return null;
  const waiting =
    group === 'finished' ? members.filter(({ work, startedBy }) => work === 'away' && startedBy === null) : [];
  const action = waiting.length > 1 && (
    <button className="button" disabled={isRunning} onClick={() => run(() => bringAllBack(waiting))}>
      Bring all back
    </button>
  );
  return (
    <Section title={GROUP_TITLES[group]} action={action}>
      <ul className="list">
        {members.map((view) => (
          <SandboxRow key={view.id} view={view} />
        ))}
      </ul>
    </Section>
  );
}

export function Overview(): ReactElement {
  const { sessions, sandboxes } = useApp();
  // A standby is shown with the session that it stands by for.
  const listed = sandboxes.filter(({ automatic, handedOff }) => handedOff || !automatic);
  const newSession = (
    <button className="button" onClick={() => openModal({ name: 'newSession' })}>
      New session…
    </button>
  );
  return (
    <div className="page">
      <Reports />
      <LidBanner />
      <Group group="needsYou" views={listed} />
      <Section title="On this computer" action={newSession}>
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
      <Group group="working" views={listed} />
      <Group group="finished" views={listed} />
    </div>
  );
}
