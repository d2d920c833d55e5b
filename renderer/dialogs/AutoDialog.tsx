import { type ReactElement, useState } from 'react';
import type { ErrorCode } from '../../shared/model/errors';
import { parseTerms, type TypedTerms } from '../../shared/model/terms';
import type { AppResult } from '../../shared/protocol/app-api';
import { formatDuration } from '../../shared/text/quantities';
import { autoNotes, type AutoTerms } from '../../shared/view/auto-notes';
import type { HandoffPreview } from '../../shared/view/handoff-views';
import { call, callWithoutReply } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Checkbox, TextField } from '../components/fields';
import { MessageText } from '../components/MessageText';
import { useApp, useRepoNames } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { closeModal } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { areTermsValid } from '../validation';
import { CancelButton, Dialog } from './Dialog';
import { HandoffForm, Progress } from './HandoffForm';
import { RehearsalResult } from './RehearseDialog';
import { useProposal } from './use-proposal';

/** These may well be over by the time the lid closes, so they don't keep a repo from being protected. */
const PASSING_OBSTACLES: ErrorCode[] = ['host_unreachable', 'host_full', 'quota_reached', 'rate_limited', 'busy'];

type Options = Pick<AppResult<'previewAuto'>, 'takeover' | 'autoReturn' | 'prompt'>;

function Agreement({
  preview,
  typed,
  options,
}: {
  preview: HandoffPreview;
  typed: TypedTerms;
  options: AutoTerms;
}): ReactElement {
  const { budget = preview.budgetUsd, deadline = preview.deadlineSeconds * 1000 } = areTermsValid(typed)
    ? parseTerms(typed)
    : {};
  const { main, more } = autoNotes({ ...preview, budgetUsd: budget, deadlineSeconds: deadline / 1000 }, options);
  const list = (label: string, notes: string[]): ReactElement => (
    <ul className="bullets" aria-label={label}>
      {notes.map((note) => (
        <li key={note}>
          <MessageText text={note} />
        </li>
      ))}
    </ul>
  );
  return (
    <div>
      {list('What you agree to', main)}
      <details>
        <summary>The details</summary>
        {list('The details', more)}
      </details>
    </div>
  );
}

function Protected({
  name,
  rehearsal,
  warnings,
}: {
  name: string;
  rehearsal: AppResult<'rehearse'>;
  warnings: string[];
}): ReactElement {
  const done = (
    <button className="button primary" data-initial-focus>
      Done
    </button>
  );
  return (
    <Dialog
      title={`Automatic handoff is on in ${name}`}
      about="The rehearsal started the agent on the host."
      footer={done}
      onClose={closeModal}
      onSubmit={closeModal}
    >
      <Warnings texts={warnings} />
      <RehearsalResult result={rehearsal} />
    </Dialog>
  );
}

export function AutoDialog({ repo }: { repo: string }): ReactElement {
  const defaults = useApp((state) => state.defaults);
  const agreedHost = useApp(({ autoRepos }) => autoRepos.find((auto) => auto.repo === repo)?.host);
  const name = useRepoNames()(repo);
  // Only what the user touches is sent. The rest stays as it was agreed, which is what the preview shows.
  const [changed, setChanged] = useDraft<Partial<Options>>(`auto options ${repo}`, {});
  const form = useProposal({
    draftKey: `auto ${repo}`,
    automatic: { agreedHost },
    load: (previewed) => call('previewAuto', { repo, ...previewed }),
  });
  const [wantsRehearsal, setWantsRehearsal] = useState(true);
  const [outcome, setOutcome] = useState<{ rehearsal: AppResult<'rehearse'>; warnings: string[] }>();
  const task = useTask();
  if (outcome) return <Protected name={name} {...outcome} />;

  const {
    preview,
    obstacles = [],
    isOn,
    takeover = 'silence',
    autoReturn = false,
    prompt = '',
  } = form.proposal.value ?? {};
  const options = { takeover, autoReturn, prompt, ...changed };
  const rehearses = wantsRehearsal && !isOn && obstacles.length === 0;
  const forgetDrafts = (): void => {
    form.forgetDraft();
    setChanged(undefined);
  };
  const turnOn = async (): Promise<void> => {
    const { host, terms, trustsRepo } = form.request;
    const rehearsal = rehearses && (await call('rehearse', { repo, host, terms, trustsRepo, command: '' }));
    const warnings = await call('turnAutoOn', { repo, ...changed, ...form.request }).catch(form.showNewRules);
    forgetDrafts();
    if (rehearsal) return setOutcome({ rehearsal, warnings });
    if (warnings.length > 0) showToast({ title: 'Automatic handoff is on, in part', body: warnings.join('\n') });
    closeModal();
  };
  const close = (): void => (task.isRunning ? callWithoutReply('cancel', { id: repo }) : closeModal());
  const cancel = (): void => {
    if (!task.isRunning) forgetDrafts();
    close();
  };
  const isReady = form.isComplete && obstacles.every(({ code }) => PASSING_OBSTACLES.includes(code));
  const footer = (
    <>
      <div className="grow clipped" role="status">
        {task.isRunning && <Progress subject={repo} />}
        {!task.isRunning && preview && !isOn && obstacles.length === 0 && (
          <Checkbox value={wantsRehearsal} onChange={setWantsRehearsal}>
            Rehearse it on {preview.host} first
          </Checkbox>
        )}
      </div>
      <CancelButton onClick={cancel} />
      <button className="button primary" disabled={task.isRunning || !isReady}>
        {isOn ? 'Save' : 'Turn on'}
      </button>
    </>
  );
  const isNight =
    !isOn &&
    defaults !== null &&
    form.choices.terms.deadline === undefined &&
    defaults.deadline !== (preview?.deadlineSeconds ?? 0) * 1000;
  return (
    <Dialog
      width="large"
      title={`Protect ${name}`}
      isLoaded={preview !== undefined}
      footer={footer}
      task={task}
      onClose={close}
      onSubmit={() => task.run(turnOn)}
    >
      {task.error && <ErrorNote error={task.error} />}
      {preview && (
        <Agreement
          preview={preview}
          typed={form.request.terms}
          options={{ ...options, dailyBudget: defaults?.dailyBudget ?? null }}
        />
      )}
      <fieldset className="stack" disabled={task.isRunning}>
        <HandoffForm
          form={form}
          deadlineHint={
            isNight
              ? `A night. Your default of ${formatDuration(defaults.deadline)} is for handoffs by hand.`
              : undefined
          }
        >
          <TextField
            label="What the agent is told when it has moved"
            placeholder="Carry on with the task"
            value={options.prompt}
            onChange={(typed) => setChanged({ ...changed, prompt: typed })}
          />
          <Checkbox
            value={options.takeover === 'silence'}
            onChange={(onSilence) => setChanged({ ...changed, takeover: onSilence ? 'silence' : 'sleep' })}
          >
            Take over when this computer goes silent, too
          </Checkbox>
          <Checkbox
            value={options.autoReturn}
            onChange={(isTicked) => setChanged({ ...changed, autoReturn: isTicked })}
          >
            Bring finished work home by itself
          </Checkbox>
        </HandoffForm>
      </fieldset>
    </Dialog>
  );
}
