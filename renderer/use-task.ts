import { useEffect, useEffectEvent, useRef, useState } from 'react';
import { type ErrorReport, reportOf } from '../shared/model/errors';

export interface Task {
  isRunning: boolean;
  error: ErrorReport | null;
  /** Does nothing while the task is running. */
  run: (work: () => Promise<unknown>) => void;
  /** Runs again what failed. */
  retry: () => void;
  clearError: () => void;
}

/** An action that the user starts, whose failure is shown where they started it. Cancelling it is no failure. */
export function useTask(): Task {
  const [isRunning, setRunning] = useState(false);
  const [failure, setFailure] = useState<{ error: ErrorReport; work: () => Promise<unknown> }>();
  // Two key presses can come before the next render.
  const isUnderWay = useRef(false);
  const run: Task['run'] = (work) => {
    if (isUnderWay.current) return;
    isUnderWay.current = true;
    setRunning(true);
    setFailure(undefined);
    void Promise.resolve()
      .then(work)
      .catch((thrown: unknown) => {
        const error = reportOf(thrown);
        if (error.code !== 'cancelled') setFailure({ error, work });
      })
      .finally(() => {
        isUnderWay.current = false;
        setRunning(false);
      });
  };
  return {
    isRunning,
    error: failure?.error ?? null,
    run,
    retry: () => failure && run(failure.work),
    clearError: () => setFailure(undefined),
  };
}

export interface Loaded<T> {
  /** The last value that was loaded. It stays while the next is on its way, and if that fails. */
  value?: T;
  error?: ErrorReport;
  isLoading: boolean;
  reload: () => void;
}

/** Loads a value, and again whenever `key` changes. */
export function useLoaded<T>(load: () => Promise<T>, key = ''): Loaded<T> {
  const [reloads, setReloads] = useState(0);
  const [last, setLast] = useState<{ request?: string; value?: T; error?: ErrorReport }>({});
  const request = `${reloads} ${key}`;
  const start = useEffectEvent(load);
  useEffect(() => {
    let isCurrent = true;
    start().then(
      (value) => {
        if (isCurrent) setLast({ request, value });
      },
      (error: unknown) => {
        if (isCurrent) setLast(({ value }) => ({ request, value, error: reportOf(error) }));
      },
    );
    return () => {
      isCurrent = false;
    };
  }, [request]);
  const isLoading = last.request !== request;
  return {
    value: last.value,
    error: isLoading ? undefined : last.error,
    isLoading,
    reload: () => setReloads(reloads + 1),
  };
}
