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
  /** The last one that was loaded, also while the next is on its way. */
  value?: T;
  error?: ErrorReport;
  isLoading: boolean;
  reload: () => void;
}

/** Loads a value, and again whenever `key` changes. */
export function useLoaded<T>(load: () => Promise<T>, key = ''): Loaded<T> {
  const [round, setRound] = useState(0);
  const [last, setLast] = useState<{ for?: string; value?: T; error?: ErrorReport }>({});
  const wanted = `${round} ${key}`;
  const start = useEffectEvent(load);
  useEffect(() => {
    let isWanted = true;
    start().then(
      (value) => isWanted && setLast({ for: wanted, value }),
      (error: unknown) => isWanted && setLast({ for: wanted, error: reportOf(error) }),
    );
    return () => void (isWanted = false);
  }, [wanted]);
  const isLoading = last.for !== wanted;
  return { value: last.value, error: isLoading ? undefined : last.error, isLoading, reload: () => setRound(round + 1) };
}
