import type { ReactElement } from 'react';
import { lidAnswerOf } from '../../shared/news';
import { Section } from '../components/Section';
import { Shape } from '../components/Status';
import { useApp, useNow } from '../stores/app';
import { SandboxRow } from './SandboxRow';
import { SessionRow } from './SessionRow';

function LidBanner(): ReactElement {
  const state = useApp();
  const { isSafe, text } = lidAnswerOf(state, useNow());
  const [answer, age] = text.split(/ \((?=checkpoint .* old\)$)/);
  const working = state.sessions.some(({ activity }) => activity === 'working');
  const calm = working
    ? `If it closes, the work goes on from a ${age?.replace(/ (\S+) old\)/, ' that is $1 old') ?? 'checkpoint'}.`
    : 'No agent on this computer is in the middle of a task.';
  return (
    <header className={`lid ${isSafe ? 'good' : 'attention'}`}>
      <Shape tone={isSafe ? 'good' : 'attention'} size={22} />
      <div>
        <h1>{isSafe ? answer : text.replace(/^(Not ready in .*?): .*/s, '$1')}</h1>
        <p className="muted">{isSafe ? calm : 'Work that is not protected stops when this computer sleeps.'}</p>
      </div>
    </header>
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
