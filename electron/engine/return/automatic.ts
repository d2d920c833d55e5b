import type { ReturnResult } from '../../../shared/view/return-views';
import type { Engine, Progress } from '../engine';
import { attemptReturn } from './bring-back';

export interface CleanReturn {
  /** With `needs-user`, nothing has changed here, and `result` is the preview. The sandbox's agent has been ended. */
  kind: 'home' | 'needs-user';
  result: ReturnResult;
  /** Another process had brought the work home, and has told the user. */
  wasHome: boolean;
}

/** Brings the work home by the strategy "auto", unless that would leave a conflict or needs the user's yes. */
export async function returnIfClean(
  engine: Engine,
  { id, progress }: { id: string; progress: Progress },
): Promise<CleanReturn> {
  const { outcome, result } = await attemptReturn(engine, {
    id,
    cwd: '/',
    strategy: 'auto',
    onlyIfClean: true,
    progress,
    confirm: () => Promise.resolve(),
  });
  return { kind: outcome === 'held back' ? 'needs-user' : 'home', result, wasHome: outcome === 'nothing new' };
}
