import { useCallback, useEffect, useEffectEvent, useState } from 'react';
import { type ErrorReport, reportOf } from '../shared/model/errors';

export interface Task {
  isRunning: boolean;
  error: ErrorReport | null;
  run: (work: () => Promise<unknown>) => void;
}

/** An action that the user starts, whose failure is shown where they started it. */
export function useTask(): Task {
  const [status, setStatus] = useState<Omit<Task, 'run'>>({ isRunning: false, error: null });
  const run = useCallback((work: () => Promise<unknown>) => {
    setStatus({ isRunning: true, error: null });
    Promise.resolve()
      .then(work)
      .then(
        () => setStatus({ isRunning: false, error: null }),
        (error: unknown) => setStatus({ isRunning: false, error: reportOf(error) }),
      );
  }, []);
  return { ...status, run };
}

export interface Loaded<T> {
  /** The last value that was loaded. It stays while the next is on its way. */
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
        if (isCurrent) setLast({ request, error: reportOf(error) });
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
