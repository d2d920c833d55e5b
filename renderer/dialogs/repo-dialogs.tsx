// The small dialogs that act on one repo.
import type { ReactElement } from 'react';
import { plural } from '../../shared/text/quantities';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { useRepoNames } from '../stores/app';
import type { Modal } from '../stores/navigation';
import { attempt, showToast } from '../stores/toasts';
import { useLoaded } from '../use-task';
import { ActionDialog } from './ActionDialog';

export function UndoDialog({ repo, entry, sandbox }: Extract<Modal, { name: 'undo' }>): ReactElement {
  const history = useLoaded(() => call('history', {}));
  const entries = history.value?.find((each) => each.repo === repo)?.entries ?? [];
  // The entries are newest first, so the target's position is also the number of later entries.
  const position = entries.findIndex((each) =>
    entry ? each.id === entry : each.kind === 'return' && each.sandbox === sandbox,
  );
  const target = entries[position];
  const undo = async (accepted: boolean): Promise<void> => {
    const { warnings } = await call('undo', { repo, entry: target?.id ?? '', accepted });
    showToast({
      title: target?.kind === 'undo' ? 'The undo is reversed' : 'The return is undone',
      body: warnings.join('\n'),
    });
  };
  const later = position > 0 ? `, and so are those of ${plural(position, 'later step')}` : '';
  return (
    <ActionDialog
      title={target?.kind === 'undo' ? 'Reverse this undo?' : 'Undo the return?'}
      about={`The files that it changed are put back${later}. What they hold now stays in History for 30 days.`}
      action="Undo"
      insisting={{ codes: ['needs_confirmation'], action: 'Undo anyway' }}
      isReady={target !== undefined}
      work={undo}
    >
      {history.value && !target && <p className="empty">This repo’s history has no such return.</p>}
      {history.error && <ErrorNote error={history.error} retry={history.reload} />}
    </ActionDialog>
  );
}

const SELF_HANDOFF = {
  allowed: 'They may now, through Lidhop’s tools, on the terms that you last agreed to.',
  denied: 'You have forbidden it. You can still hand off yourself, and automatic handoff works as before.',
  asks: 'An agent that wants to has to ask you first.',
};

export function SelfHandoffDialog({ repo }: { repo: string }): ReactElement {
  const { value: status, error, reload } = useLoaded(() => call('selfHandoffStatus', { repo }));
  const name = useRepoNames()(repo);
  const forbid = (): Promise<unknown> => call('denySelfHandoff', { repo }).then(reload);
  return (
    <ActionDialog
      title={`May agents in ${name} hand themselves off?`}
      about={status ? SELF_HANDOFF[status] : ''}
      action="Allow…"
      insisting={{ codes: ['needs_confirmation'], action: 'Allow' }}
      isReady={status !== undefined}
      work={(accepted) => call('allowSelfHandoff', { repo, accepted })}
    >
      {error && <ErrorNote error={error} retry={reload} />}
      {status && status !== 'denied' && (
        <div className="actions start">
          <button type="button" className="button danger" onClick={() => attempt(forbid)}>
            Forbid it
          </button>
        </div>
      )}
    </ActionDialog>
  );
}
