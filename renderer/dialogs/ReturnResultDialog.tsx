import type { ReactElement } from 'react';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { listSome, plural } from '../../shared/text/quantities';
import { questionSummary } from '../../shared/view/question-text';
import type { ReturnedSessionView, ReturnResult } from '../../shared/view/return-views';
import { sessionLabel } from '../../shared/view/session-names';
import { call } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { closeModal, openModal } from '../stores/navigation';
import { useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';

const LONGEST_QUESTION_SHOWN = 200;

function describeOutcome({ home, applied, conflicts }: ReturnResult): string {
  if (conflicts.length > 0) return 'back, with conflicts';
  if (home) return 'home';
  return applied ? 'partly home' : 'kept aside';
}

function describeChanges({ applied, branch, files, commits, worktrees }: ReturnResult): string {
  if (!applied)
    return `Nothing was applied. The work is ${branch ? `on the branch ${branch}` : 'kept on this computer'}.`;
  const changed = `${plural(files.length, 'file')} changed`;
  const additions = [
    commits > 0 && `${plural(commits, 'commit')} on your branch`,
    worktrees.length > 0 && `the worktree ${plainLine(listSome(worktrees))}`,
  ].filter(Boolean);
  if (additions.length > 0) return `${changed}, with ${additions.join(' and ')}.`;
  return files.length > 0 ? `${changed}, and left uncommitted.` : 'No file changed.';
}

interface SessionProps {
  result: ReturnResult;
  session: ReturnedSessionView;
  onReopen: () => void;
}

function WayToResume({ result: { id, sessions }, session, onReopen }: SessionProps): ReactElement {
  const { resumeCommand, localResumeCommand, question } = session;
  const label = sessionLabel(sessions, session);
  return (
    <section className="section" aria-label={label}>
      {sessions.length > 1 && (
        <div className="actions">
          <h3 className="grow">{label}</h3>
          <button type="button" className="button" aria-label={`Reopen in a terminal: ${label}`} onClick={onReopen}>
            Reopen in a terminal
          </button>
        </div>
      )}
      {question && <p>It is still waiting for your answer: {questionSummary(question, LONGEST_QUESTION_SHOWN)}</p>}
      {session.isFollowed && <p className="muted">It reopens in its own terminal. To open it elsewhere:</p>}
      {localResumeCommand && (
        <p className="muted">You talked to it here too, so there are two conversations. The one in {id}:</p>
      )}
      <pre>{plainText(resumeCommand)}</pre>
      {localResumeCommand && (
        <>
          <p className="muted">The one on this computer:</p>
          <pre>{plainText(localResumeCommand)}</pre>
        </>
      )}
    </section>
  );
}

interface Props {
  result: ReturnResult;
  name: string;
  repo: string;
}

export function ReturnResultDialog({ result, name, repo }: Props): ReactElement {
  const { id, applied, files, conflicts, refs, sessions } = result;
  const { isRunning, error, run } = useTask();
  const notes = [
    conflicts.length > 0 && `Conflicts, to resolve by hand: ${listSome(conflicts.map(plainLine), 20)}.`,
    applied && result.branch && `The sandbox’s side is also on the branch ${result.branch}.`,
    ...result.otherResumeCommands.map((command) => `Another conversation from there is kept: \`${command}\``),
    ...result.warnings,
  ];
  const footer = (
    <>
      {applied && files.length > 0 && (
        <CancelButton text="Undo" onClick={() => openModal({ name: 'undo', repo, sandbox: id })} />
      )}
      <span className="grow" />
      <button type="button" className="button" data-initial-focus onClick={closeModal}>
        Done
      </button>
      {sessions.length === 1 && !sessions[0]?.isFollowed && (
        <button className="button primary" disabled={isRunning}>
          Reopen in a terminal
        </button>
      )}
    </>
  );
  return (
    <Dialog
      title={`${name} is ${describeOutcome(result)}`}
      about={describeChanges(result)}
      footer={footer}
      onClose={closeModal}
      onSubmit={() => run(() => call('reopen', { id }).then(closeModal))}
    >
      <Warnings texts={notes.filter((note) => typeof note === 'string')} />
      {refs.length > 0 && (
        <p className="muted">
          The agent’s own commits are {result.commits > 0 && 'also '}kept under {plainLine(listSome(refs))}.
        </p>
      )}
      {result.ignoredInSandbox.length > 0 && (
        <p className="muted">Ignored by git, and so not brought: {plainLine(listSome(result.ignoredInSandbox))}.</p>
      )}
      {sessions.map((session) => (
        <WayToResume
          key={session.handedOffId}
          result={result}
          session={session}
          onReopen={() => run(() => call('reopen', { id, sessionId: session.handedOffId }))}
        />
      ))}
      {error && <ErrorNote error={error} />}
    </Dialog>
  );
}
