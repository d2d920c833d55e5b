import { type ReactElement, useState } from 'react';
import { autoNotes } from '../../shared/auto-notes';
import { messageOf } from '../../shared/errors';
import { plainLine } from '../../shared/plain-text';
import { formatDuration } from '../../shared/quantities';
import { baseName } from '../../shared/repo-path';
import { parseTerms, type TypedTerms } from '../../shared/terms';
import type { Preview } from '../../shared/views';
import type { AutoRepo } from '../../shared/api';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Checkbox } from '../components/fields';
import { amountText } from '../components/TermsFields';
import { useApp } from '../stores/app';
import { closeModal } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { useLoaded, useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';
import { type Choices, OfferForm, previewed } from './OfferForm';

const asTyped = ({ terms }: AutoRepo): TypedTerms => ({
  ...terms,
  deadline: formatDuration(terms.deadline),
  idle: formatDuration(terms.idle),
  budget: amountText(terms.budget),
});

export function AutoDialog({ repo }: { repo: string }): ReactElement {
  const earlier = useApp(({ autoRepos }) => autoRepos.find((found) => found.repo === repo));
  const dailyBudget = useApp(({ defaults }) => defaults?.dailyBudget ?? null);
  const [choices, setChoices] = useState<Choices>({
    host: earlier?.host,
    terms: earlier ? asTyped(earlier) : {},
    trustsRepo: false,
  });
  const [how, setHow] = useState({
    takeover: earlier?.takeover ?? 'silence',
    autoReturn: earlier?.autoReturn ?? false,
  });
  const offer = useLoaded(
    () => call('previewAuto', { repo, ...how, ...previewed(choices) }),
    JSON.stringify(previewed(choices)),
  );
  const { isRunning, error, run } = useTask();
  const submit = (): void =>
    run(async () => {
      const warnings = await call('turnAutoOn', { repo, ...how, ...choices });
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
        {earlier ? 'Save' : 'Turn on'}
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
          onChange={(isOn) => setHow({ ...how, takeover: isOn ? 'silence' : 'sleep' })}
        >
          Take over when this computer goes silent, too
        </Checkbox>
        <Checkbox value={how.autoReturn} onChange={(autoReturn) => setHow({ ...how, autoReturn })}>
          Bring finished work home by itself
        </Checkbox>
      </OfferForm>
    </Dialog>
  );
}
