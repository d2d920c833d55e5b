import { type ReactElement, useState } from 'react';
import { baseName } from '../../shared/model/repo-path';
import type { Strategy } from '../../shared/rules/return-plan';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { listSome, plural } from '../../shared/text/quantities';
import type { SandboxView } from '../../shared/view/views';
import type { ReturnResult } from '../../shared/view/return-views';
import { call } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { MessageText } from '../components/MessageText';
import { Status } from '../components/Status';
import { TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { closeModal, openModal } from '../stores/navigation';
import { dismissAbout } from '../stores/toasts';
import { useLoaded, useTask } from '../use-task';
import { Changes } from './Changes';
import { CancelButton, Dialog } from './Dialog';

function StrategyChoice({
  conflicts,
  strategy,
  onChange,
}: {
  conflicts: string[];
  strategy: Strategy;
  onChange: (strategy: Strategy) => void;
}): ReactElement {
  const options: [Strategy, string, string][] = [
    [
      'merge',
      'Merge',
      conflicts.length > 0
        ? `Leaves conflicts in ${plainLine(listSome(conflicts, 3))}.`
        : 'Both sides’ changes join cleanly.',
    ],
    ['theirs', 'Take the sandbox’s', 'Its version of every file that it changed.'],
    ['branch', 'Keep aside', 'Your files stay as they are. In a git repo, the work goes on a branch.'],
  ];
  return (
    <fieldset className="choices">
      <legend>The repo has changed here since the handoff</legend>
      {options.map(([value, title, about]) => (
        <label key={value} className={value === strategy ? 'chosen' : undefined}>
          <input type="radio" name="strategy" checked={value === strategy} onChange={() => onChange(value)} />
          <span>
            <strong>{title}</strong> <span className="small muted block">{about}</span>
          </span>
        </label>
      ))}
    </fieldset>
  );
}

function describeOutcome({ home, applied }: ReturnResult): string {
  if (home) return 'home';
  return applied ? 'partly home' : 'fetched';
}

function ResultDialog({ result, name, repo }: { result: ReturnResult; name: string; repo: string }): ReactElement {
  const { id, applied, files, conflicts, branch, resumeCommand, localResumeCommand, refs, worktrees } = result;
  const { error, run } = useTask();
  const notes = [
    conflicts.length > 0 && `Conflicts, to resolve by hand: ${listSome(conflicts.map(plainLine), 20)}.`,
    localResumeCommand && `The conversation went on here too, and is kept: \`${localResumeCommand}\``,
    ...result.otherResumeCommands.map((command) => `Another conversation from there is kept: \`${command}\``),
    ...result.warnings,
  ];
  const footer = (
    <>
      {applied && files.length > 0 && (
        <CancelButton text="Undo" onClick={() => openModal({ name: 'undo', repo, sandbox: id })} />
      )}
      <span className="grow" />
      <CancelButton text="Done" onClick={closeModal} />
      {resumeCommand && <button className="button primary">Reopen in a terminal</button>}
    </>
  );
  const about = applied
    ? `${plural(files.length, 'file')} changed, ${worktrees.length > 0 ? `with the worktree ${plainLine(listSome(worktrees))}` : 'and left uncommitted'}.`
    : `Nothing was applied. The work is ${branch ? `on the branch ${branch}` : 'kept on this computer'}.`;
  return (
    <Dialog
      title={`${name} is ${describeOutcome(result)}`}
      about={about}
      footer={footer}
      onClose={closeModal}
      onSubmit={() => run(() => call('reopen', { id }).then(closeModal))}
    >
      <Warnings texts={notes.filter((note) => typeof note === 'string')} />
      {refs.length > 0 && <p className="muted">The agent’s own commits are kept under {plainLine(listSome(refs))}.</p>}
      {result.ignoredInSandbox.length > 0 && (
        <p className="muted">Ignored by git, and so not brought: {plainLine(listSome(result.ignoredInSandbox))}.</p>
      )}
      {resumeCommand && <pre>{plainText(resumeCommand)}</pre>}
      {error && <ErrorNote error={error} />}
    </Dialog>
  );
}

export function ReturnDialog({ view }: { view: SandboxView }): ReactElement {
  const { id } = view;
  const name = plainLine(baseName(view.repo));
  const [folder, setFolder] = useState('');
  const [strategy, setStrategy] = useState<Strategy>('merge');
  const [result, setResult] = useState<ReturnResult>();
  const review = useLoaded(() => {
    dismissAbout(id);
    return call('previewReturn', { id, folder });
  });
  const { isRunning, error, run } = useTask();
  const busy = useApp((state) => state.busy[id]?.doing);
  if (result) return <ResultDialog result={result} name={name} repo={view.repo} />;

  const plan = review.isLoading ? undefined : review.value;
  const needsFolder = review.error?.code === 'repo_missing';
  const submit = (): void => {
    if (!plan) return review.reload();
    const request = { id, folder, strategy: plan.applied ? 'plain' : strategy, accepted: plan.warningKeys };
    run(() => call('bringBack', request).then(setResult));
  };
  const isWorking = view.state === 'running' && view.overallState === 'working';
  const footer = (
    <>
      <div className="grow muted" role="status">
        {isRunning ? (
          <Status tone="busy" text={`${busy ?? 'Bringing it back'}…`} />
        ) : (
          plan &&
          (isWorking
            ? 'The agent is still working. This ends it, and takes its latest changes too.'
            : 'Nothing has been applied yet, and a return can be undone.')
        )}
      </div>
      <CancelButton onClick={closeModal} />
      <button className="button primary" disabled={isRunning || (!plan && !needsFolder)}>
        {needsFolder ? 'Use this folder' : 'Bring back'}
      </button>
    </>
  );
  return (
    <Dialog
      width="large"
      title={`Bring back ${name}`}
      about={plan && `${id} changed ${plural(plan.files.length, 'file')}.`}
      footer={footer}
      onClose={closeModal}
      onSubmit={submit}
    >
      {review.isLoading && (
        <div className="waiting">
          <Status tone="busy" text="Fetching the work" />
        </div>
      )}
      {review.error && (
        <ErrorNote
          error={needsFolder ? { ...review.error, hint: 'Name the folder of its clone here.' } : review.error}
          retry={review.reload}
        />
      )}
      {needsFolder && <TextField label="Folder" placeholder="~/code/project" value={folder} onChange={setFolder} />}
      {error && <ErrorNote error={error} retry={() => run(() => Promise.resolve(review.reload()))} />}
      {plan && (
        <>
          {plan.summary && (
            <blockquote aria-label="The agent’s summary" tabIndex={0}>
              <MessageText text={plan.summary} />
            </blockquote>
          )}
          <Warnings texts={plan.warnings} />
          {plan.files.length > 0 ? (
            <Changes id={id} files={plan.files} conflicts={plan.conflicts} />
          ) : (
            <p className="empty">No file has changed. The conversation still comes home.</p>
          )}
          {!plan.applied && <StrategyChoice conflicts={plan.conflicts} strategy={strategy} onChange={setStrategy} />}
        </>
      )}
    </Dialog>
  );
}
