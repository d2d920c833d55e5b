import type { ReactElement } from 'react';
import { lidAnswer } from '../shared/describe';
import { SandboxRow, SessionRow } from './rows';
import { Status } from './Status';
import { useApp } from './store';

export function App(): ReactElement | null {
  const state = useApp();
  const { sessions, sandboxes, missingSetup, problem } = state;
  if (!state.isLoaded && !problem) return null;
  const lid = lidAnswer(state);
  return (
    <>
      <header>
        <img src="icon.png" alt="" />
        <h1>Lidhop</h1>
        <Status tone={lid.isSafe ? 'good' : 'attention'} text={lid.text} />
      </header>
      <main>
        {problem && (
          <p className="notice" role="alert">
            {problem.message} {problem.hint}
          </p>
        )}
        {missingSetup.length > 0 && (
          <div className="notice">
            Before the first handoff, run this in a terminal:
            <pre>{missingSetup.join('\n')}</pre>
          </div>
        )}
        <section aria-labelledby="here">
          <h2 id="here">On this computer</h2>
          {sessions.length === 0 && (
            <p className="empty">
              No agent is open. Start <code>claude</code> or <code>codex</code> in a repo, and it appears here.
            </p>
          )}
          <ul>
            {sessions.map((session) => (
              <SessionRow key={session.id} session={session} />
            ))}
          </ul>
        </section>
        <section aria-labelledby="away">
          <h2 id="away">Sandboxes</h2>
          {sandboxes.length === 0 && (
            <p className="empty">None yet. Hand off a session, and it keeps working with the lid closed.</p>
          )}
          <ul>
            {sandboxes.map((view) => (
              <SandboxRow key={view.id} view={view} />
            ))}
          </ul>
        </section>
      </main>
    </>
  );
}
