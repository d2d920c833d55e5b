import { type ReactElement, useState } from 'react';
import { PROVIDERS } from '../../shared/model/cloud-providers';
import { messageOf } from '../../shared/model/errors';
import { baseName } from '../../shared/model/repo-path';
import { parseTerms } from '../../shared/model/terms';
import { plainLine } from '../../shared/text/plain-text';
import { describeMostCost } from '../../shared/view/describe';
import type { HandoffPreview, SessionView } from '../../shared/view/handoff-views';
import { describeAgents, sessionLabel } from '../../shared/view/session-names';
import { call, callWithoutReply } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { useApp } from '../stores/app';
import { closeModal, goTo } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { type HandoffChoices, HandoffForm, usePreview } from './HandoffForm';

function describeCostLimit(preview: HandoffPreview, { terms }: HandoffChoices): string {
  try {
    const { provider, auth } = preview;
    const {
      budget = preview.budgetUsd,
      deadline = preview.deadlineSeconds * 1000,
      size = preview.size,
    } = parseTerms(terms);
    const usdPerHour = provider ? PROVIDERS[provider].rate(size) : preview.usdPerHour;
    return describeMostCost({ budgetUsd: budget, deadlineMs: deadline, usdPerHour, provider, auth });
  } catch (error) {
    return messageOf(error);
  }
}

export function HandoffDialog({ session: { id, repo, agent } }: { session: SessionView }): ReactElement {
  const [choices, setChoices] = useState<HandoffChoices>({ terms: {}, trustsRepo: false });
  const [prompt, setPrompt] = useState('');
  const target = { repo, agent, session: id };
  const { proposal, needsYes, showNewRules } = usePreview(choices, (previewed) =>
    call('previewHandoff', { ...target, ...previewed }),
  );
  const { isRunning, error, run } = useTask();
  const busy = useApp((state) => state.busy[id]);
  const preview = proposal.value?.preview;
  const sessions = preview?.sessions ?? [{ agent, sessionId: id }];
  const submit = (): void =>
    run(async () => {
      const sandbox = await call('handOff', { ...target, ...choices, prompt }).catch(showNewRules);
      const { rehearsalWarnings } = sandbox;
      if (rehearsalWarnings.length > 0)
        showToast({
          title: 'Handed off, with differences',
          body: rehearsalWarnings.join('\n'),
          sandbox: null,
          offers: null,
        });
      goTo({ name: 'sandbox', id: sandbox.id });
    });
  const cancel = (): void => (isRunning ? callWithoutReply('cancel', { id }) : closeModal());
  const footer = (
    <>
      <div className="grow clipped" role="status">
        {isRunning ? (
          <Status tone="busy" text={plainLine(`${busy?.doing ?? 'Checking'}… ${busy?.detail ?? ''}`)} />
        ) : (
          preview && describeCostLimit(preview, choices)
        )}
      </div>
      <CancelButton onClick={cancel} />
      <button
        className="button primary"
        disabled={isRunning || needsYes || proposal.isLoading || proposal.value?.obstacles.length !== 0}
      >
        Hand off
      </button>
    </>
  );
  return (
    <Dialog
      width="large"
      title={`Hand off ${plainLine(baseName(repo))}`}
      about={`${describeAgents(sessions)} ${sessions.length > 1 ? 'are ended here, and go on in one' : 'is ended here, and goes on in a'} sandbox.${preview ? ` Approvals: ${preview.approvals}.` : ''}`}
      footer={footer}
      onClose={cancel}
      onSubmit={submit}
    >
      {error && <ErrorNote error={error} retry={submit} />}
      <fieldset className="stack" disabled={isRunning}>
        <HandoffForm proposal={proposal} choices={choices} onChange={setChoices} offersLocal>
          <label className="field">
            <span>
              Next instruction{sessions.length > 1 && ` to ${sessionLabel(sessions, { agent, sessionId: id })}`}
            </span>
            <textarea
              rows={2}
              placeholder="Carry on with the task"
              value={prompt}
              onChange={(event) => setPrompt(event.target.value)}
            />
          </label>
        </HandoffForm>
      </fieldset>
    </Dialog>
  );
}
