import { create } from 'zustand';
import { type ErrorReport, reportOf } from '../../shared/model/errors';
import { askingSessions } from '../../shared/view/describe';
import type { Notice } from '../../shared/view/notice';
import type { SandboxView } from '../../shared/view/views';

export interface Toast extends Notice {
  number: number;
  error?: ErrorReport;
  retry?: () => void;
}

const MOST_SHOWN = 3;
const SHOWN_MS = 8000;
let count = 0;

export const useToasts = create<{ toasts: Toast[] }>(() => ({ toasts: [] }));

export const dismiss = (number: number): void =>
  useToasts.setState(({ toasts }) => ({ toasts: toasts.filter((toast) => toast.number !== number) }));

/** A toast replaces any earlier one about the same sandbox. A toast with a button stays until it is dismissed. */
export function showToast(toast: Omit<Toast, 'number'>): void {
  count++;
  const number = count;
  const others = useToasts.getState().toasts.filter(({ sandbox }) => sandbox === null || sandbox !== toast.sandbox);
  useToasts.setState({ toasts: [...others, { ...toast, number }].slice(-MOST_SHOWN) });
  if (!toast.offers && !toast.error) setTimeout(() => dismiss(number), SHOWN_MS);
}

export const dismissAbout = (id: string): void =>
  useToasts.setState(({ toasts }) => ({ toasts: toasts.filter(({ sandbox }) => sandbox !== id) }));

/** A sandbox's own page shows its question, whose buttons a toast could cover. */
export const dismissQuestionOf = (id: string): void =>
  useToasts.setState(({ toasts }) => ({
    toasts: toasts.filter(({ sandbox, offers }) => sandbox !== id || offers !== 'answer'),
  }));

/** A question can be answered from anywhere, and its toast then has nothing left to offer. */
export function dismissAnswered(sandboxes: readonly SandboxView[]): void {
  for (const { number, sandbox, offers } of useToasts.getState().toasts)
    if (offers === 'answer' && !sandboxes.some((view) => view.id === sandbox && askingSessions(view).length > 0))
      dismiss(number);
}

/** Runs an action, and shows its failure, or the list of notes that it returns, as a toast. */
export function attempt(action: () => Promise<unknown>, sandbox: string | null = null): void {
  action().then(
    (notes) => {
      if (Array.isArray(notes) && notes.length > 0)
        showToast({ title: sandbox ?? 'Note', body: notes.join('\n'), sandbox, offers: null });
    },
    (failure: unknown) => {
      const error = reportOf(failure);
      if (error.code !== 'cancelled')
        showToast({
          title: error.message,
          body: '',
          sandbox,
          offers: null,
          error,
          retry: () => attempt(action, sandbox),
        });
    },
  );
}
