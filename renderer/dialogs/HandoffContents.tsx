import type { ReactElement, ReactNode } from 'react';
import { planOf } from '../../shared/model/agents';
import { isOnPlan } from '../../shared/model/payment';
import { plainLine } from '../../shared/text/plain-text';
import { formatBytes, listSome, plural } from '../../shared/text/quantities';
import type { HandoffPreview } from '../../shared/view/handoff-views';
import { describePushTarget } from '../../shared/view/push-view';
import { questionSummary } from '../../shared/view/question-text';
import { sessionLabel } from '../../shared/view/session-names';
import { describePrograms, hasMissingProgram, nameOfItem, summarizeCarried } from '../../shared/view/setup-text';
import { forWindow } from '../../shared/view/window-text';
import { openLink } from '../bridge';
import { ChangeMark, FilePath } from '../components/FilePath';
import { SetupGaps } from './SetupGaps';

const MOST_LISTED = 200;
const LONGEST_QUESTION_SHOWN = 120;

function FileList<T extends { path: string }>({
  label,
  files,
  children,
}: {
  label: string;
  files: T[];
  children: (file: T) => ReactNode;
}): ReactElement | null {
  if (files.length === 0) return null;
  return (
    <ul className="files" aria-label={label} tabIndex={0}>
      {files.slice(0, MOST_LISTED).map((file) => (
        <li key={file.path}>{children(file)}</li>
      ))}
      {files.length > MOST_LISTED && <li className="muted">and {files.length - MOST_LISTED} more</li>}
    </ul>
  );
}

/** The dialog's heading is enough for one session that has no question. */
function MovingSessions({ sessions }: Pick<HandoffPreview, 'sessions'>): ReactElement | null {
  if (sessions.length <= 1 && !sessions[0]?.question) return null;
  return (
    <div>
      <h3>Sessions</h3>
      <ul aria-label="Sessions that move">
        {sessions.map((session) => (
          <li key={session.sessionId}>
            {sessionLabel(sessions, session)}{' '}
            <span className="muted">
              {session.question
                ? `goes on waiting for your answer: ${questionSummary(session.question, LONGEST_QUESTION_SHOWN)}`
                : `is ${session.activity ?? 'closed'}`}
            </span>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** What moves, and what stays and why. */
export function HandoffContents({ preview }: { preview: HandoffPreview }): ReactElement {
  const { moves, staysBehind, userFiles, variables, carried, programs } = preview;
  const aboutPrograms = !hasMissingProgram(programs) && describePrograms(programs, preview.sessions.length);
  const conversations = preview.sessions.length > 1 ? 'The conversations' : 'The conversation';
  return (
    <div className="stack">
      <MovingSessions sessions={preview.sessions} />
      <div>
        <h3>
          Moves <span className="muted">about {formatBytes(preview.bytes)}</span>
        </h3>
        <p className="muted">
          {preview.hasHistory
            ? `${conversations}, the repo’s history and ${plural(moves.length, 'uncommitted change')}.`
            : `${conversations}, and this folder with ${plural(moves.length, 'file')}.`}
          {userFiles.length > 0 && ` Your own files: ${plainLine(listSome(userFiles, 4))}.`}
          {variables.length > 0 && ` Variables: ${variables.join(', ')}.`}
        </p>
        {carried.length > 0 && (
          <p className="muted" title={carried.map((item) => plainLine(nameOfItem(item))).join('\n')}>
            The agent’s set-up: {plainLine(summarizeCarried(carried))}.
          </p>
        )}
        <FileList label="Files that move" files={moves}>
          {({ path, change }) => (
            <>
              <ChangeMark change={change} /> <FilePath path={path} />
            </>
          )}
        </FileList>
      </div>
      <SetupGaps preview={preview} />
      <div>
        <h3>Stays behind</h3>
        {staysBehind.length === 0 && <p className="muted">Nothing.</p>}
        <FileList label="Files that stay" files={staysBehind}>
          {({ path, reason }) => (
            <>
              <FilePath path={path} /> <span className="muted reason">{forWindow(reason)}</span>
            </>
          )}
        </FileList>
      </div>
      {preview.push && (
        <div>
          <h3>May push</h3>
          <p className="muted">{describePushTarget(preview.push)}.</p>
        </div>
      )}
      {preview.setup && (
        <div>
          <h3>Set-up</h3>
          <pre>{plainLine(preview.setup)}</pre>
        </div>
      )}
      {preview.notifies.length > 0 && (
        <p className="muted">While you are away, it notifies {listSome(preview.notifies)}.</p>
      )}
      {isOnPlan(preview) &&
        [...new Set(preview.sessions.map(({ agent }) => planOf(agent)))].map(({ title, termsUrl }) => (
          <p key={title}>
            <button type="button" className="link" onClick={() => openLink(termsUrl)}>
              The terms of your {title}
            </button>
          </p>
        ))}
      {aboutPrograms && <p className="muted">{aboutPrograms}</p>}
    </div>
  );
}
