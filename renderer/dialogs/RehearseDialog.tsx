import { type ReactElement, useState } from 'react';
import type { AppResult } from '../../shared/protocol/app-api';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { listSome } from '../../shared/text/quantities';
import { call, callWithoutReply } from '../bridge';
import { Checks } from '../components/Checks';
import { ErrorNote } from '../components/ErrorNote';
import { TextField } from '../components/fields';
import { useRepoNames } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { closeModal } from '../stores/navigation';
import { useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { HandoffForm, Progress } from './HandoffForm';
import { useProposal } from './use-proposal';

export function RehearsalResult({
  result: { checks, missing, output },
}: {
  result: AppResult<'rehearse'>;
}): ReactElement {
  return (
    <section className="stack" aria-label="The rehearsal">
      <Checks checks={checks} />
      {missing.length > 0 && <p className="muted">The agent would not have: {plainLine(listSome(missing, 20))}.</p>}
      {output && (
        <pre className="output" tabIndex={0}>
          {plainText(output)}
        </pre>
      )}
    </section>
  );
}

export function RehearseDialog({ repo }: { repo: string }): ReactElement {
  const name = useRepoNames()(repo);
  const [command, setCommand] = useDraft(`command ${repo}`, '');
  const [result, setResult] = useState<AppResult<'rehearse'>>();
  const form = useProposal({
    draftKey: `rehearsal ${repo}`,
    load: (previewed) => call('previewRehearsal', { repo, ...previewed }),
  });
  const task = useTask();
  const rehearse = async (): Promise<void> => {
    const { host, terms, trustsRepo } = form.request;
    setResult(undefined);
    setResult(await call('rehearse', { repo, host, terms, trustsRepo, command }));
  };
  const close = (): void => (task.isRunning ? callWithoutReply('cancel', { id: repo }) : closeModal());
  const footer = (
    <>
      <div className="grow clipped" role="status">
        {task.isRunning && <Progress subject={repo} />}
      </div>
      <CancelButton text={result ? 'Done' : 'Cancel'} onClick={close} />
      <button
        className="button primary"
        disabled={task.isRunning || !form.isComplete || form.proposal.value?.obstacles.length !== 0}
      >
        {result ? 'Rehearse again' : 'Rehearse'}
      </button>
    </>
  );
  return (
    <Dialog
      width="large"
      title={`Rehearse ${name}`}
      about="The agent starts on a copy in a sandbox, which is then removed. Nothing here is ended or changed."
      isLoaded={form.proposal.value !== undefined}
      footer={footer}
      task={task}
      onClose={close}
      onSubmit={() => task.run(rehearse)}
    >
      {task.error && <ErrorNote error={task.error} />}
      {result && <RehearsalResult result={result} />}
      <fieldset className="stack" disabled={task.isRunning}>
        <HandoffForm
          form={form}
          first={
            <TextField
              label="A command to try there"
              placeholder="For example: npm test"
              data-initial-focus
              value={command}
              onChange={setCommand}
            />
          }
        />
      </fieldset>
    </Dialog>
  );
}
