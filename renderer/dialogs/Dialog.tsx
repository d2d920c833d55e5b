import { type ReactElement, type ReactNode, useEffect, useId, useRef } from 'react';
import { Form, type FormProps } from '../components/fields';

interface Props extends Pick<FormProps, 'onSubmit' | 'task' | 'blame'> {
  title: string;
  about?: string;
  width?: 'small' | 'large' | 'full';
  /** False while its contents are on their way. The focus goes to them when they arrive. */
  isLoaded?: boolean;
  footer: ReactNode;
  onClose: () => void;
  children: ReactNode;
}

/** In order of preference. With no field, Enter is to do nothing that can't be taken back. */
const FIRST_FOCUS = [
  '[data-initial-focus]',
  '.body :is(input, select, textarea):enabled',
  '.foot [type=button]:enabled',
];

/** The browser's own modal dialog, which keeps the focus inside and gives it back afterwards. */
export function Dialog({
  title,
  about,
  width = 'small',
  isLoaded = true,
  footer,
  onClose,
  children,
  ...form
}: Props): ReactElement {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const element = dialog.current;
    const opener = document.activeElement;
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  useEffect(() => {
    const element = dialog.current;
    const candidates = FIRST_FOCUS.map((selector) => element?.querySelector<HTMLElement>(selector));
    candidates.find(Boolean)?.focus({ preventScroll: true });
  }, [isLoaded]);
  return (
    <dialog
      ref={dialog}
      className={width}
      aria-labelledby={id}
      onCancel={(event) => {
        event.preventDefault();
        onClose();
      }}
      // The browser closes a dialog at a second Esc, whatever it is doing.
      onClose={({ currentTarget }) => currentTarget.isConnected && !currentTarget.open && currentTarget.showModal()}
    >
      <Form {...form}>
        <div className="head">
          <h2 id={id} className="clipped" title={title}>
            {title}
          </h2>
          {about && <p className="muted">{about}</p>}
        </div>
        <div className="body stack" role="group" aria-labelledby={id} tabIndex={width === 'small' ? undefined : 0}>
          {children}
        </div>
        <div className="foot actions">{footer}</div>
      </Form>
    </dialog>
  );
}

export function CancelButton({
  onClick,
  text = 'Cancel',
  disabled,
}: {
  onClick: () => void;
  text?: string;
  disabled?: boolean;
}): ReactElement {
  return (
    <button type="button" className="button" disabled={disabled} onClick={onClick}>
      {text}
    </button>
  );
}
