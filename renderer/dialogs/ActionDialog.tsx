import type { ReactElement, ReactNode } from 'react';
import type { ErrorCode } from '../../shared/model/errors';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import type { FormProps } from '../components/fields';
import { closeModal } from '../stores/navigation';
import { useTask } from '../use-task';
import { CancelButton, Dialog } from './Dialog';

interface Props extends Pick<FormProps, 'blame'> {
  title: string;
  about: string;
  action: string;
  isDangerous?: boolean;
  isReady?: boolean;
  /** After a refusal with one of these codes, the button reads `action` and insists. */
  insisting?: { codes: ErrorCode[]; action: string };
  sandbox?: string;
  /** The dialog closes when this has succeeded. */
  work: (insists: boolean) => Promise<unknown>;
  onClose?: () => void;
  children?: ReactNode;
}

/** Asks before one action, and shows why it failed. */
export function ActionDialog(props: Props): ReactElement {
  const {
    title,
    about,
    action,
    isDangerous,
    isReady = true,
    insisting,
    sandbox,
    work,
    onClose = closeModal,
    blame,
    children,
  } = props;
  const task = useTask();
  const { error } = task;
  const insists = error !== null && insisting?.codes.includes(error.code) === true;
  const footer = (
    <>
      <CancelButton onClick={onClose} />
      <button className={isDangerous ? 'button danger' : 'button primary'} disabled={task.isRunning || !isReady}>
        {insists ? insisting.action : action}
      </button>
    </>
  );
  return (
    <Dialog
      title={title}
      about={about}
      footer={footer}
      task={task}
      blame={blame}
      // After a refusal the focus leaves the button, so that a second Enter doesn't insist.
      isLoaded={!insists}
      onClose={onClose}
      onSubmit={() => task.run(() => work(insists).then(onClose))}
    >
      {children}
      {error &&
        (error.code === 'needs_confirmation' ? (
          <Warnings texts={[error.message]} />
        ) : (
          <ErrorNote error={error} sandbox={sandbox} />
        ))}
    </Dialog>
  );
}
