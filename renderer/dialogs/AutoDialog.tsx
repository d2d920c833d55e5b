import { type ReactElement, useState } from 'react';
import { messageOf } from '../../shared/model/errors';
import { baseName } from '../../shared/model/repo-path';
import { parseTerms } from '../../shared/model/terms';
import type { AutoRepo } from '../../shared/protocol/app-api';
import { plainLine } from '../../shared/text/plain-text';
import { autoNotes } from '../../shared/view/auto-notes';
import type { HandoffPreview } from '../../shared/view/handoff-views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Checkbox } from '../components/fields';
import { useApp } from '../stores/app';
import { closeModal } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { type HandoffChoices, HandoffForm, usePreview } from './HandoffForm';

export function AutoDialog({ repo }: { repo: string }): ReactElement {
  const dailyBudget = useApp(({ defaults }) => defaults?.dailyBudget ?? null);
  // Only what the user touches is sent. The rest stays as it was agreed, which is what the preview shows.
  const [choices, setChoices] = useState<HandoffChoices>({ terms: {}, trustsRepo: false });
  const [changedOptions, setChangedOptions] = useState<Partial<Pick<AutoRepo, 'takeover' | 'autoReturn'>>>({});
  const { proposal, needsYes, showNewRules } = usePreview(choices, (previewed) =>
    call('previewAuto', { repo, ...previewed }),
  );
  const { takeover = 'silence', autoReturn = false, isOn } = proposal.value ?? {};
  const options = { takeover, autoReturn, ...changedOptions };
  const { isRunning, error, run } = useTask();
  const submit = (): void =>
    run(async () => {
      const warnings = await call('turnAutoOn', { repo, ...changedOptions, ...choices }).catch(showNewRules);
      if (warnings.length > 0)
        showToast({
          title: 'Automatic handoff is on, in part',
          body: warnings.join('\n'),
          sandbox: null,
          offers: null,
        });
      closeModal();
    });
  const notesFor = (preview: HandoffPreview): string[] => {
    try {
      const { budget: budgetUsd = preview.budgetUsd, deadline = preview.deadlineSeconds * 1000 } = parseTerms(
        choices.terms,
      );
      return autoNotes({ ...preview, budgetUsd, deadlineSeconds: deadline / 1000 }, { ...options, dailyBudget });
    } catch (failure) {
      return [messageOf(failure)];
    }
  };
  const footer = (
    <>
      <CancelButton onClick={closeModal} />
      <button className="button primary" disabled={isRunning || needsYes || proposal.isLoading || !proposal.value}>
        {isOn ? 'Save' : 'Turn on'}
      </button>
    </>
  );
  return (
    <Dialog
      width="large"
      title={`Protect ${plainLine(baseName(repo))}`}
      footer={footer}
      onClose={closeModal}
      onSubmit={submit}
    >
      {error && <ErrorNote error={error} retry={submit} />}
      {proposal.value && (
        <ul className="bullets" aria-label="What you agree to">
          {notesFor(proposal.value.preview).map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
      )}
      <HandoffForm proposal={proposal} choices={choices} onChange={setChoices} offersLocal={false}>
        <Checkbox
          value={options.takeover === 'silence'}
          onChange={(onSilence) => setChangedOptions({ ...changedOptions, takeover: onSilence ? 'silence' : 'sleep' })}
        >
          Take over when this computer goes silent, too
        </Checkbox>
        <Checkbox
          value={options.autoReturn}
          onChange={(isTicked) => setChangedOptions({ ...changedOptions, autoReturn: isTicked })}
        >
          Bring finished work home by itself
        </Checkbox>
      </HandoffForm>
    </Dialog>
  );
}
