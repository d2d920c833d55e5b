import { type ReactElement, useState } from 'react';
import { isOutOfReach } from '../../shared/model/errors';
import { plural } from '../../shared/text/quantities';
import type { ReturnResult } from '../../shared/view/return-views';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Checkbox, TextField } from '../components/fields';
import { Status, Waiting } from '../components/Status';
import { Summaries } from '../components/Summaries';
import { type ReturnChoices, ReturnReview, StrategyChoice } from '../review/ReturnReview';
import { useApp, useRepoNames } from '../stores/app';
import { closeModal, withDialogLocked } from '../stores/navigation';
import { useLoaded, useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { ReturnResultDialog } from './ReturnResultDialog';

function describePlan({ id, files, commits }: ReturnResult): string {
  return `${id} changed ${plural(files.length, 'file')}${commits > 0 ? `, and made ${plural(commits, 'commit')}` : ''}.`;
}

export function ReturnDialog({ view }: { view: SandboxView }): ReactElement {
  const { id } = view;
  const name = useRepoNames()(view.repo);
  const [folder, setFolder] = useState('');
  const [offline, setOffline] = useState(false);
  const [keep, setKeep] = useState(false);
  const [choices, setChoices] = useState<ReturnChoices>({ strategy: 'auto', picks: new Map() });
  const [result, setResult] = useState<ReturnResult>();
  const review = useLoaded(() => call('previewReturn', { id, folder, offline }), String(offline));
  const task = useTask();
  const busy = useApp((state) => state.busy[id]?.doing);
  if (result) return <ReturnResultDialog result={result} name={name} repo={view.repo} />;

  const plan = review.isLoading || review.error ? undefined : review.value;
  const needsFolder = review.error?.code === 'repo_missing';
  const submit = (): void => {
    if (!plan) return review.reload();
    const { strategy } = choices;
    const picks = [...choices.picks].filter(([path]) => strategy === 'auto' && plan.conflicts.includes(path));
    const request = { id, folder, offline, keep, strategy, picks, accepted: plan.warningKeys };
    task.run(() => withDialogLocked(() => call('bringBack', request)).then(setResult));
  };
  const lookAgain = (): void => {
    task.clearError();
    review.reload();
  };
  const isWorking = !offline && view.state === 'running' && view.overallState === 'working';
  const offersLastCheckpoint = !offline && !plan && (isOutOfReach(review.error) || view.state === 'unreachable');
  const footer = (
    <>
      <div className="grow muted" role="status">
        {task.isRunning && <Status tone="busy" text={`${busy ?? 'Bringing it back'}… You can undo it afterwards.`} />}
        {!task.isRunning &&
          plan &&
          (isWorking
            ? 'An agent is still working. This ends it, and takes its latest changes too.'
            : 'Nothing has been applied yet, and a return can be undone.')}
      </div>
      {plan && !task.isRunning && !offline && view.state === 'running' && (
        <Checkbox value={keep} onChange={setKeep}>
          Leave the sandbox up
        </Checkbox>
      )}
      <CancelButton disabled={task.isRunning} onClick={closeModal} />
      {offersLastCheckpoint ? (
        <button key="offline" type="button" className="button primary" onClick={() => setOffline(true)}>
          Use the last checkpoint
        </button>
      ) : (
        <button className="button primary" disabled={task.isRunning || (!plan && !needsFolder)}>
          {needsFolder ? 'Use this folder' : 'Bring back'}
        </button>
      )}
    </>
  );
  return (
    <Dialog
      width={plan?.files.length ? 'full' : 'large'}
      title={`Bring back ${name}`}
      about={plan && describePlan(plan)}
      isLoaded={!review.isLoading}
      footer={footer}
      onClose={closeModal}
      onSubmit={submit}
    >
      {review.isLoading && <Waiting text={offline ? 'Reading the last checkpoint' : 'Fetching the work'} />}
      {review.error && <ErrorNote error={review.error} retry={needsFolder ? undefined : review.reload} />}
      {needsFolder && <TextField label="Folder" placeholder="~/code/project" value={folder} onChange={setFolder} />}
      {task.error && <ErrorNote error={task.error} retry={lookAgain} />}
      {plan && (
        <fieldset className="stack review" disabled={task.isRunning}>
          <Summaries sessions={plan.sessions} />
          <Warnings texts={plan.warnings} />
          {plan.files.length > 0 ? (
            <>
              <StrategyChoice plan={plan} choices={choices} onChange={setChoices} />
              <ReturnReview plan={plan} choices={choices} onChange={setChoices} />
            </>
          ) : (
            <p className="empty">No file has changed. The conversation still comes home.</p>
          )}
        </fieldset>
      )}
    </Dialog>
  );
}
