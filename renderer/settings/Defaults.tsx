import { type ReactElement, useState } from 'react';
import type { AppParams, AppState } from '../../shared/protocol/app-api';
import { formatDuration } from '../../shared/text/quantities';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { amountText, TermsFields } from '../components/TermsFields';
import { Form, TextField } from '../components/fields';
import { useTask } from '../use-task';

export function Defaults({ saved }: { saved: NonNullable<AppState['defaults']> }): ReactElement {
  // Only what the user has touched is saved, so that this form never undoes a change that was made elsewhere.
  const [typed, setTyped] = useState<AppParams<'saveDefaults'>>({ terms: {} });
  const [isSaved, setIsSaved] = useState(false);
  const set = (patch: Partial<typeof typed>): void => {
    setTyped({ ...typed, ...patch });
    setIsSaved(false);
  };
  const { isRunning, error, run } = useTask();
  const save = async (): Promise<void> => {
    await call('saveDefaults', typed);
    setTyped((now) => (now === typed ? { terms: {} } : now));
    setIsSaved(true);
  };
  return (
    <Form className="card stack" label="Defaults" onSubmit={() => run(save)}>
      <div className="grid">
        <TermsFields defaults={saved} typed={typed.terms} onChange={(terms) => set({ terms })} />
        <TextField
          label="Stop when idle for"
          value={typed.terms.idle ?? formatDuration(saved.idle)}
          onChange={(idle) => set({ terms: { ...typed.terms, idle } })}
        />
        <TextField
          label="Take over after silence of"
          value={typed.lease ?? formatDuration(saved.leaseMs)}
          onChange={(lease) => set({ lease })}
        />
        <TextField
          label="Daily budget for automatic handoffs"
          value={typed.dailyBudget ?? amountText(saved.dailyBudget)}
          onChange={(dailyBudget) => set({ dailyBudget })}
        />
      </div>
      {error && <ErrorNote error={error} />}
      <div className="actions">
        {isSaved && <Status tone="good" text="saved" />}
        <button className="button primary" disabled={isRunning}>
          Save
        </button>
      </div>
    </Form>
  );
}
