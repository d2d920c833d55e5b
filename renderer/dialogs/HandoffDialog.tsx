import { type ReactElement, useState } from 'react';
import type { AgentName } from '../../shared/model/agents';
import { PROVIDERS } from '../../shared/model/cloud-providers';
import { hasCode } from '../../shared/model/errors';
import { parseTerms, type TypedTerms } from '../../shared/model/terms';
import { describeMostCost } from '../../shared/view/describe';
import type { HandoffPreview } from '../../shared/view/handoff-views';
import { describeAgents, sessionLabel } from '../../shared/view/session-names';
import { call, callWithoutReply } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Checkbox, TextArea } from '../components/fields';
import { useApp, useRepoNames } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { closeModal, goTo } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { areTermsValid } from '../validation';
import { CancelButton, Dialog } from './Dialog';
import { HandoffForm, Progress } from './HandoffForm';
import { useProposal } from './use-proposal';

function describeCostLimit(preview: HandoffPreview, terms: TypedTerms): string {
  if (!areTermsValid(terms)) return 'Correct the marked field first.';
  const { provider, auth } = preview;
  const {
    budget = preview.budgetUsd,
    deadline = preview.deadlineSeconds * 1000,
    size = preview.size,
  } = parseTerms(terms);
  const usdPerHour = provider ? PROVIDERS[provider].rate(size) : preview.usdPerHour;
  return describeMostCost({ budgetUsd: budget, deadlineMs: deadline, usdPerHour, provider, auth });
}

interface Props {
  repo: string;
  agent: AgentName;
  /** Without one, a new session is started. */
  session?: string;
}

export function HandoffDialog(target: Props): ReactElement {
  const { repo, agent, session } = target;
  const subject = session ?? repo;
  const name = useRepoNames()(repo);
  const [prompt, setPrompt] = useDraft(`prompt ${subject}`, '');
  const [isAlone, setAlone] = useState(false);
  const form = useProposal({
    variant: String(isAlone),
    draftKey: `handoff ${subject}`,
    load: (previewed) => call('previewHandoff', { ...target, ...previewed, isAlone }),
  });
  const task = useTask();
  const { preview, obstacles } = form.proposal.value ?? {};
  const first = { agent, sessionId: session ?? null };
  const sessions = preview?.sessions ?? [first];
  const hasOthers = useApp(
    (state) => session !== undefined && state.sessions.some((other) => other.repo === repo && other.id !== session),
  );
  const handOff = async (): Promise<void> => {
    try {
      const { id, rehearsalWarnings } = await call('handOff', { ...target, ...form.request, isAlone, prompt });
      if (rehearsalWarnings.length > 0)
        showToast({ title: 'Handed off, with differences', body: rehearsalWarnings.join('\n') });
      goTo({ name: 'sandbox', id });
      form.forgetDraft();
      setPrompt(undefined);
    } catch (error) {
      if (!hasCode(error, 'cancelled')) form.showNewRules(error);
      showToast({ title: 'Cancelled. Nothing has moved.', body: '' });
      closeModal();
    }
  };
  const cancel = (): void => (task.isRunning ? callWithoutReply('cancel', { id: subject }) : closeModal());
  const isReady = form.isComplete && obstacles?.length === 0 && (session !== undefined || prompt.trim() !== '');
  const footer = (
    <>
      <div className="grow clipped" role="status">
        {task.isRunning ? <Progress subject={subject} /> : preview && describeCostLimit(preview, form.request.terms)}
      </div>
      <CancelButton onClick={cancel} />
      <button className="button primary" disabled={task.isRunning || !isReady}>
        {session ? 'Hand off' : 'Start it'}
      </button>
    </>
  );
  const moves = sessions.length > 1 ? 'are ended here, and go on in one' : 'is ended here, and goes on in a';
  const instruction = (
    <TextArea
      label={
        session ? `Next instruction${sessions.length > 1 ? ` to ${sessionLabel(sessions, first)}` : ''}` : 'The task'
      }
      placeholder={session && 'Carry on with the task'}
      data-initial-focus
      value={prompt}
      onChange={setPrompt}
    />
  );
  return (
    <Dialog
      width="large"
      title={session ? `Hand off ${name}` : `New session in ${name}`}
      about={`${describeAgents(sessions)} ${session ? moves : 'starts in a'} sandbox.${preview ? ` Approvals: ${preview.approvals}.` : ''}`}
      isLoaded={preview !== undefined}
      footer={footer}
      task={task}
      onClose={cancel}
      onSubmit={() => task.run(handOff)}
    >
      {task.error && !obstacles?.some(({ code }) => code === task.error?.code) && <ErrorNote error={task.error} />}
      <fieldset className="stack" disabled={task.isRunning}>
        {hasOthers && (
          <Checkbox value={isAlone} onChange={setAlone}>
            Only this session
          </Checkbox>
        )}
        <HandoffForm form={form} first={instruction} />
      </fieldset>
    </Dialog>
  );
}
