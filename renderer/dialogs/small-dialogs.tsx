import { type ReactElement, type ReactNode, useState } from 'react';
import { plural } from '../../shared/text/quantities';
import { EXTEND_BY } from '../../shared/view/notice';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { amountText } from '../components/TermsFields';
import { TextField } from '../components/fields';
import { closeModal, goTo, type Modal } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { type Task, useLoaded, useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';

interface Props {
  title: string;
  about: string;
  action: string;
  isDangerous?: boolean;
  isReady?: boolean;
  task: Task;
  work: () => Promise<unknown>;
  children?: ReactNode;
}

function ActionDialog({
  title,
  about,
  action,
  isDangerous,
  isReady = true,
  task,
  work,
  children,
}: Props): ReactElement {
  const footer = (
    <>
      <CancelButton onClick={closeModal} />
      <button className={isDangerous ? 'button danger' : 'button primary'} disabled={task.isRunning || !isReady}>
        {action}
      </button>
    </>
  );
  return (
    <Dialog
      title={title}
      about={about}
      footer={footer}
      onClose={closeModal}
      onSubmit={() => task.run(() => work().then(closeModal))}
    >
      {children}
    </Dialog>
  );
}

export function ExtendDialog({ view }: { view: SandboxView }): ReactElement {
  const isUp = view.state === 'running' || view.state === 'paused';
  const [typed, setTyped] = useState<{ by: string; budget?: string }>({ by: isUp ? EXTEND_BY : '' });
  const task = useTask();
  const work = (): Promise<unknown> =>
    call('extend', { id: view.id, by: typed.by.trim() || undefined, budget: typed.budget });
  return (
    <ActionDialog
      title={`Extend ${view.id}`}
      about="The sandbox stops at its deadline or its budget, whichever comes first."
      action="Extend"
      task={task}
      work={work}
    >
      <div className="grid">
        <TextField label="More time" disabled={!isUp} value={typed.by} onChange={(by) => setTyped({ ...typed, by })} />
        <TextField
          label="Budget in USD"
          value={typed.budget ?? amountText(view.budgetUsd)}
          onChange={(budget) => setTyped({ ...typed, budget })}
        />
      </div>
      {task.error && <ErrorNote error={task.error} />}
    </ActionDialog>
  );
}

export function RemoveDialog({ view: { id } }: { view: SandboxView }): ReactElement {
  const task = useTask();
  const force = task.error?.code === 'work_not_home';
  const work = (): Promise<unknown> => call('remove', { id, force }).then(() => goTo({ name: 'overview' }));
  return (
    <ActionDialog
      title={`Remove ${id}?`}
      about="Its files are deleted from the host. What it cost stays in your history."
      action={force ? 'Give up its work and remove' : 'Remove'}
      isDangerous
      task={task}
      work={work}
    >
      {task.error && <ErrorNote error={task.error} sandbox={id} />}
    </ActionDialog>
  );
}

export function UndoDialog({ repo, entry, sandbox }: Extract<Modal, { name: 'undo' }>): ReactElement {
  const task = useTask();
  const history = useLoaded(() => call('history', {}));
  const entries = history.value?.find((each) => each.repo === repo)?.entries ?? [];
  // The entries are newest first, so the target's position is also the number of later entries.
  const position = entries.findIndex((each) =>
    entry ? each.id === entry : each.kind === 'return' && each.sandbox === sandbox,
  );
  const target = entries[position];
  const accepted = task.error?.code === 'needs_confirmation';
  const work = async (): Promise<void> => {
    const { warnings } = await call('undo', { repo, entry: target?.id ?? '', accepted });
    const title = target?.kind === 'undo' ? 'The undo is reversed' : 'The return is undone';
    showToast({ title, body: warnings.join('\n'), sandbox: target?.sandbox ?? null, offers: null });
  };
  const later = position > 0 ? `, and so are those of ${plural(position, 'later step')}` : '';
  const error = task.error ?? history.error;
  return (
    <ActionDialog
      title={target?.kind === 'undo' ? 'Reverse this undo?' : 'Undo the return?'}
      about={`The files that it changed are put back${later}. What they hold now stays in History for 30 days.`}
      action={accepted ? 'Undo anyway' : 'Undo'}
      isReady={target !== undefined}
      task={task}
      work={work}
    >
      {history.value && !target && <p className="empty">This repo’s history has no such return.</p>}
      {error && (accepted ? <Warnings texts={[error.message]} /> : <ErrorNote error={error} />)}
    </ActionDialog>
  );
}
