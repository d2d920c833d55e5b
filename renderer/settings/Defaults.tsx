import { type ReactElement, useState } from 'react';
import type { AppParams, AppState } from '../../shared/protocol/app-api';
import { parseLease } from '../../shared/rules/claim';
import { formatDuration, parseBudget } from '../../shared/text/quantities';
import { call } from '../bridge';
import { TaskError } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { amountText, TermsFields } from '../components/TermsFields';
import { Form, TextField } from '../components/fields';
import { CancelButton } from '../dialogs/Dialog';
import { useDraft } from '../stores/drafts';
import { useTask } from '../use-task';
import { areTermsValid, problemWith, termsToSend } from '../validation';

const UNTOUCHED: AppParams<'saveDefaults'> = { terms: {} };

export function Defaults({ saved }: { saved: NonNullable<AppState['defaults']> }): ReactElement {
  // Only what the user has touched is saved, so that this form never undoes a change that was made elsewhere.
  const [typed, setTyped] = useDraft('defaults', UNTOUCHED);
  const [wasSaved, setWasSaved] = useState(false);
  const set = (patch: Partial<typeof typed>): void => setTyped({ ...typed, ...patch });
  const task = useTask();
  const save = async (): Promise<void> => {
    await call('saveDefaults', { ...typed, terms: termsToSend(typed.terms) });
    setTyped(undefined);
    setWasSaved(true);
  };
  const isTouched = typed !== UNTOUCHED;
  const leaseProblem = problemWith(typed.lease, parseLease);
  const budgetProblem = problemWith(typed.dailyBudget, parseBudget);
  return (
    <Form className="card stack" label="Defaults" task={task} onSubmit={() => task.run(save)}>
      <fieldset className="grid" disabled={task.isRunning}>
        <TermsFields
          defaults={saved}
          typed={typed.terms}
          deadlineHint="For handoffs by hand. A protected repo has its own."
          onChange={(terms) => set({ terms })}
        >
          <TextField
            label="Take over after silence of"
            value={typed.lease ?? formatDuration(saved.leaseMs)}
            problem={leaseProblem}
            onChange={(lease) => set({ lease })}
          />
          <TextField
            label="Daily budget for automatic handoffs"
            value={typed.dailyBudget ?? amountText(saved.dailyBudget)}
            problem={budgetProblem}
            onChange={(dailyBudget) => set({ dailyBudget })}
          />
        </TermsFields>
      </fieldset>
      <TaskError task={task} />
      <div className="actions">
        {isTouched ? <Status tone="attention" text="not saved yet" /> : wasSaved && <Status tone="good" text="saved" />}
        {isTouched && <CancelButton text="Discard" onClick={() => setTyped(undefined)} />}
        <button
          className="button primary"
          disabled={
            task.isRunning || !isTouched || !areTermsValid(typed.terms) || Boolean(leaseProblem ?? budgetProblem)
          }
        >
          Save
        </button>
      </div>
    </Form>
  );
}
