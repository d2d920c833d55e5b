import { useEffect, useState } from 'react';
import { isPushPattern } from '../shared/model/push';

const PAUSE_MS = 600;

/** The typed patterns to preview, once typing has paused. A half-typed one is left out, and is an error only when submitted. */
export function useTypedPush(typed: string[] | undefined): { push: string[] | undefined; isTyping: boolean } {
  const [settled, setSettled] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(typed), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return { push: settled?.filter(isPushPattern), isTyping: settled !== typed };
}
