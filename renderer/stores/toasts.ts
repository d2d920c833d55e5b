import { create } from 'zustand';
import { type ErrorReport, reportOf } from '../../shared/model/errors';

/** What came of something that the user did in this window. The app's own notices are in its state. */
export interface Toast {
  number: number;
  title: string;
  body: string;
  sandbox?: string;
  error?: ErrorReport;
  retry?: () => void;
}

/** A toast with a title alone is read at a glance. It goes by itself, or makes way for the next such one. */
const isBrief = ({ body, error }: Omit<Toast, 'number'>): boolean => body === '' && !error;
const GLANCE_MS = 6000;
let count = 0;

export const useToasts = create<{ toasts: Toast[] }>(() => ({ toasts: [] }));

const keepOnly = (test: (toast: Toast) => boolean): void =>
  useToasts.setState(({ toasts }) => ({ toasts: toasts.filter(test) }));

export const dismiss = (number: number): void => keepOnly((toast) => toast.number !== number);

/** A failure is no longer news once the user tries something else with its sandbox. */
export const dismissFailuresOf = (id: string): void => keepOnly(({ sandbox, error }) => sandbox !== id || !error);

export function showToast(toast: Omit<Toast, 'number'>): void {
  count++;
  const number = count;
  keepOnly(
    (other) => (other.title !== toast.title || other.body !== toast.body) && !(isBrief(toast) && isBrief(other)),
  );
  useToasts.setState(({ toasts }) => ({ toasts: [{ ...toast, number }, ...toasts] }));
  if (isBrief(toast)) setTimeout(() => dismiss(number), GLANCE_MS);
}

/** Runs an action, and shows its failure, or the list of notes that it returns, as a toast. */
export function attempt(action: () => Promise<unknown>, sandbox?: string): void {
  if (sandbox) dismissFailuresOf(sandbox);
  action().then(
    (notes) => {
      if (Array.isArray(notes) && notes.length > 0)
        showToast({ title: sandbox ?? 'Note', body: notes.join('\n'), sandbox });
    },
    (failure: unknown) => {
      const error = reportOf(failure);
      if (error.code !== 'cancelled')
        showToast({ title: error.message, body: error.hint, sandbox, error, retry: () => attempt(action, sandbox) });
    },
  );
}
