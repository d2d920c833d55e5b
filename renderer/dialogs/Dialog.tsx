import { type ReactElement, type ReactNode, useEffect, useId, useRef } from 'react';
import { Form } from '../components/fields';

interface Props {
  title: string;
  about?: string;
  width?: 'small' | 'large';
  footer: ReactNode;
  onSubmit: () => void;
  onClose: () => void;
  children: ReactNode;
}

/** The browser's own modal dialog, which keeps the focus inside and gives it back afterwards. */
export function Dialog({ title, about, width = 'small', footer, onSubmit, onClose, children }: Props): ReactElement {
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
  return (
    <dialog
      ref={dialog}
      className={width}
      aria-labelledby={id}
      onCancel={(event) => {
        event.preventDefault();
        onClose();
      }}
    >
      <Form onSubmit={onSubmit}>
        <div className="head">
          <h2 id={id} tabIndex={-1}>
            {title}
          </h2>
          {about && <p className="muted">{about}</p>}
        </div>
        <div className="body stack" role="group" aria-labelledby={id} tabIndex={width === 'large' ? 0 : undefined}>
          {children}
        </div>
        <div className="foot actions">{footer}</div>
      </Form>
    </dialog>
  );
}

export function CancelButton({ onClick, text = 'Cancel' }: { onClick: () => void; text?: string }): ReactElement {
  return (
    <button type="button" className="button" onClick={onClick}>
      {text}
    </button>
  );
}
