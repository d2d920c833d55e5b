import { X } from 'lucide-react';
import type { ReactElement } from 'react';
import { EXTEND_BY, OFFER_LABELS } from '../../shared/view/notice';
import { call } from '../bridge';
import { openModal } from '../stores/navigation';
import { attempt, dismiss, type Toast, useToasts } from '../stores/toasts';
import { type Remedy, remedyFor } from './ErrorNote';
import { Prose } from './Prose';
import { Shape } from './Status';

function actionOf({ error, retry, offers, sandbox: id }: Toast): Remedy | undefined {
  if (error) return remedyFor(error.code, id) ?? (retry && ['Try again', retry]);
  if (!offers || !id) return undefined;
  const acts = {
    extend: () => attempt(() => call('extend', { id, by: EXTEND_BY }), id),
    resume: () => attempt(() => call('control', { id, action: 'resume' }), id),
    bringBack: () => openModal({ name: 'bringBack', id }),
  };
  return [OFFER_LABELS[offers], acts[offers]];
}

export function Toasts(): ReactElement {
  const { toasts } = useToasts();
  return (
    <section className="toasts" aria-label="Notifications" aria-live="polite">
      {toasts.map((toast) => {
        const [label, act] = actionOf(toast) ?? [];
        const body = toast.error && !remedyFor(toast.error.code, toast.sandbox) ? toast.error.hint : toast.body;
        return (
          <div className="toast" key={toast.number}>
            {toast.error && <Shape tone="bad" />}
            <div>
              <strong>
                <Prose text={toast.title} />
              </strong>
              <p className="muted">
                <Prose text={body} />
              </p>
              {act && (
                <button className="button" onClick={() => (dismiss(toast.number), act())}>
                  {label}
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
