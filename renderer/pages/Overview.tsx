import type { ReactElement } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import { lidAnswerOf } from '../../shared/view/app-status';
import { Warnings } from '../components/ErrorNote';
import { Prose } from '../components/Prose';
import { Section } from '../components/Section';
import { Shape } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { SandboxRow } from './SandboxRow';
import { SessionRow } from './SessionRow';

function LidBanner(): ReactElement {
  const state = useApp();
  const { isSafe, text, fix, warnings } = lidAnswerOf(state, useNow());
  const [, answer, but, age] = /^(.*?)(?:, but the (.*?))?(?: \(checkpoint (\S+) old\))?$/s.exec(text) ?? [];
  const [, heading = text, why] = /^(Not (?:ready in .*?|known to be safe)): (.*)/s.exec(text) ?? [];
  const calm = [
    age && `If it closes, the work goes on from a checkpoint that is ${age} old.`,
    but && `The ${but}.`,
  ].filter(Boolean);
  // A session's row, or the note above the page, gives the cause otherwise.
  const isExplained = state.problem !== null || state.protections.some(({ detail }) => detail === why);
  const worry =
    why && !isExplained ? `${why} ${fix ?? ''}` : 'Work that is not protected stops when this computer sleeps.';
  return (
    <>
      <header className={`lid ${isSafe ? 'good' : 'attention'}`}>
        <Shape tone={isSafe ? 'good' : 'attention'} size={22} />
        <div>
          <h1>{plainLine((isSafe ? answer : heading) ?? text)}</h1>
          <p className="muted">
            <Prose text={isSafe ? calm.join(' ') || 'No agent on this computer is in the middle of a task.' : worry} />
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
            No agent is open. Start <code>claude</code> or <code>codex</code> in a repo, and it appears here.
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
