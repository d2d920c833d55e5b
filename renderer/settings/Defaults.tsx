import { type ReactElement, useState } from 'react';
import type { AppParams, AppState } from '../../shared/api';
import { formatDuration } from '../../shared/quantities';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { Status } from '../components/Status';
import { amountText, TermsFields } from '../components/TermsFields';
import { useTask } from '../use-task';

export function Defaults({ saved }: { saved: NonNullable<AppState['defaults']> }): ReactElement {
  const [typed, setTyped] = useState<AppParams<'saveDefaults'>>({
    terms: {},
    dailyBudget: amountText(saved.dailyBudget),
    lease: formatDuration(saved.leaseMs),
  });
  const [lastSaved, setLastSaved] = useState<typeof typed>();
  const set = (patch: Partial<typeof typed>): void => setTyped({ ...typed, ...patch });
  const { isRunning, error, run } = useTask();
  return (
    <Form
      className="card stack"
      label="Defaults"
      onSubmit={() => run(() => call('saveDefaults', typed).then(() => setLastSaved(typed)))}
    >
      <div className="grid">
        <TermsFields usual={saved} typed={typed.terms} onChange={(terms) => set({ terms })} />
        <TextField
          label="Stop when idle for"
          value={typed.terms.idle ?? formatDuration(saved.idle)}
          onChange={(idle) => set({ terms: { ...typed.terms, idle } })}
        />
        <TextField label="Take over after silence of" value={typed.lease} onChange={(lease) => set({ lease })} />
        <TextField
          label="Daily budget for automatic handoffs"
          value={typed.dailyBudget}
          onChange={(dailyBudget) => set({ dailyBudget })}
        />
      </div>
      {error && <ErrorNote error={error} />}
      <div className="actions">
        {lastSaved === typed && <Status tone="good" text="saved" />}
        <button className="button primary" disabled={isRunning}>
          Save
        </button>
      </div>
    </Form>
  );
}
