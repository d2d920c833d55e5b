import { X } from 'lucide-react';
import type { ReactElement } from 'react';
import { EXTEND_BY, OFFER_LABELS } from '../../shared/view/notice';
import { call } from '../bridge';
import { goTo, openModal } from '../stores/navigation';
import { attempt, dismiss, type Toast, useToasts } from '../stores/toasts';
import { type ButtonAction, remedyFor } from './ErrorNote';
import { MessageText } from './MessageText';
import { StatusIcon } from './Status';

function actionOf({ error, retry, offers, sandbox: id }: Toast): ButtonAction | undefined {
  if (error) return remedyFor(error.code, id) ?? (retry && { label: 'Try again', onClick: retry });
  if (!offers || !id) return undefined;
  const handlers = {
    answer: () => goTo({ name: 'sandbox', id }),
    extend: () => attempt(() => call('extend', { id, by: EXTEND_BY }), id),
    resume: () => attempt(() => call('control', { id, action: 'resume' }), id),
    bringBack: () => openModal({ name: 'bringBack', id }),
  };
  return { label: OFFER_LABELS[offers], onClick: handlers[offers] };
}

export function Toasts(): ReactElement {
  const { toasts } = useToasts();
  return (
    <section className="toasts" aria-label="Notifications" aria-live="polite">
      {toasts.map((toast) => {
        const action = actionOf(toast);
        const body = toast.error && !remedyFor(toast.error.code, toast.sandbox) ? toast.error.hint : toast.body;
        return (
          <div className="toast" key={toast.number}>
            {toast.error && <StatusIcon tone="bad" />}
            <div>
              <strong>
                <MessageText text={toast.title} />
              </strong>
              <p className="muted">
                <MessageText text={body} />
              </p>
              {action && (
                <button
                  className="button"
                  onClick={() => {
                    dismiss(toast.number);
                    action.onClick();
                  }}
                >
                  {action.label}
                </button>
              )}
            </div>
            <button className="button icon plain" aria-label="Dismiss" onClick={() => dismiss(toast.number)}>
              <X size={14} aria-hidden />
            </button>
          </div>
        );
      })}
    </section>
  );
}
