import { type ReactElement, useState } from 'react';
import { baseName } from '../../shared/model/repo-path';
import type { Strategy } from '../../shared/rules/return-plan';
import { plainLine } from '../../shared/text/plain-text';
import { listSome, plural } from '../../shared/text/quantities';
import type { SandboxView } from '../../shared/view/views';
import type { ReturnResult } from '../../shared/view/return-views';
import { call } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { MessageText } from '../components/MessageText';
import { Status } from '../components/Status';
import { TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { closeModal } from '../stores/navigation';
import { dismissAbout } from '../stores/toasts';
import { useLoaded, useTask } from '../use-task';
import { Changes } from './Changes';
import { CancelButton, Dialog } from './Dialog';
import { ReturnResultDialog } from './ReturnResultDialog';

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
      'auto',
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

export function ReturnDialog({ view }: { view: SandboxView }): ReactElement {
  const { id } = view;
  const name = plainLine(baseName(view.repo));
  const [folder, setFolder] = useState('');
  const [strategy, setStrategy] = useState<Strategy>('auto');
  const [result, setResult] = useState<ReturnResult>();
  const review = useLoaded(() => {
    dismissAbout(id);
    return call('previewReturn', { id, folder });
  });
  const { isRunning, error, run } = useTask();
  const busy = useApp((state) => state.busy[id]?.doing);
  if (result) return <ReturnResultDialog result={result} name={name} repo={view.repo} />;

  const plan = review.isLoading ? undefined : review.value;
  const needsFolder = review.error?.code === 'repo_missing';
  const submit = (): void => {
    if (!plan) return review.reload();
    const request = { id, folder, strategy: plan.applied ? 'auto' : strategy, accepted: plan.warningKeys };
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
            ? 'An agent is still working. This ends it, and takes its latest changes too.'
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
      about={
        plan &&
        `${id} changed ${plural(plan.files.length, 'file')}${plan.commits > 0 ? `, and made ${plural(plan.commits, 'commit')}` : ''}.`
      }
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
