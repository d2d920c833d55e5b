import { type ReactElement, useState } from 'react';
import { messageOf } from '../../shared/model/errors';
import { baseName } from '../../shared/model/repo-path';
import { parseTerms } from '../../shared/model/terms';
import type { AutoRepo } from '../../shared/protocol/app-api';
import { plainLine } from '../../shared/text/plain-text';
import { autoNotes } from '../../shared/view/auto-notes';
import type { Preview } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Checkbox } from '../components/fields';
import { useApp } from '../stores/app';
import { closeModal } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useLoaded, useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { type Choices, OfferForm, previewed, usePreviewKey } from './OfferForm';

export function AutoDialog({ repo }: { repo: string }): ReactElement {
  const dailyBudget = useApp(({ defaults }) => defaults?.dailyBudget ?? null);
  // Only what the user touches is sent. The rest stays as it was agreed, which is what the preview shows.
  const [choices, setChoices] = useState<Choices>({ terms: {}, trustsRepo: false });
  const [chosen, setChosen] = useState<Partial<Pick<AutoRepo, 'takeover' | 'autoReturn'>>>({});
  const offer = useLoaded(() => call('previewAuto', { repo, ...previewed(choices) }), usePreviewKey(choices));
  const { takeover = 'silence', autoReturn = false, isOn } = offer.value ?? {};
  const how = { takeover, autoReturn, ...chosen };
  const { isRunning, error, run } = useTask();
  const submit = (): void =>
    run(async () => {
      const warnings = await call('turnAutoOn', { repo, ...chosen, ...choices });
      if (warnings.length > 0)
        showToast({
          title: 'Automatic handoff is on, in part',
          body: warnings.join('\n'),
          sandbox: null,
          offers: null,
        });
      closeModal();
    });
  const notesFor = (preview: Preview): string[] => {
    try {
      const { budget: budgetUsd = preview.budgetUsd, deadline = preview.deadlineSeconds * 1000 } = parseTerms(
        choices.terms,
      );
      return autoNotes({ ...preview, budgetUsd, deadlineSeconds: deadline / 1000 }, { ...how, dailyBudget });
    } catch (failure) {
      return [messageOf(failure)];
    }
  };
  const footer = (
    <>
      <CancelButton onClick={closeModal} />
      <button className="button primary" disabled={isRunning || offer.isLoading || !offer.value}>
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
      {offer.value && (
        <ul className="bullets" aria-label="What you agree to">
          {notesFor(offer.value.preview).map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
      )}
      <OfferForm offer={offer} choices={choices} onChange={setChoices} offersLocal={false}>
        <Checkbox
          value={how.takeover === 'silence'}
          onChange={(onSilence) => setChosen({ ...chosen, takeover: onSilence ? 'silence' : 'sleep' })}
        >
          Take over when this computer goes silent, too
        </Checkbox>
        <Checkbox value={how.autoReturn} onChange={(isTicked) => setChosen({ ...chosen, autoReturn: isTicked })}>
          Bring finished work home by itself
        </Checkbox>
      </OfferForm>
    </Dialog>
  );
}
