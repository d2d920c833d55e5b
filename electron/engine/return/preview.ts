import type { ReturnResult } from '../../../shared/view/return-views';
import type { Engine, Progress } from '../engine';
import { findRecord } from '../sandboxes/find';
import { bringBack } from './bring-back';
import { destinationOf } from './destination';
import { changeInSandbox } from './review';

interface ReturnTarget {
  id: string;
  cwd: string;
}

/**
 * Fetches the work and applies nothing. `applied` says whether a plain return would apply it. If not, the files and
 * conflicts are those that a merge would leave. For the strategy "auto", `applied` says that nothing conflicts.
 */
export async function previewReturn(
  engine: Engine,
  target: ReturnTarget,
  progress: Progress,
  strategy: 'plain' | 'auto' = 'plain',
): Promise<ReturnResult> {
  const request = { ...target, dryRun: true, progress, confirm: () => Promise.resolve() };
  if (strategy === 'auto') {
    const result = await bringBack(engine, { ...request, strategy });
    return result.conflicts.length === 0 ? result : { ...result, applied: false, home: false };
  }
  const plain = await bringBack(engine, { ...request, strategy: 'plain' });
  if (plain.applied) return plain;
  const merged = await bringBack(engine, { ...request, strategy: 'merge' });
  return { ...merged, applied: false };
}

/** The patch for one file of the work that was last fetched. Null if it is too large to show. */
export async function diffInSandbox(engine: Engine, target: ReturnTarget, path: string): Promise<string | null> {
  const destination = await destinationOf(engine, await findRecord(engine, target), target.cwd);
  return changeInSandbox(engine, target.id, path, destination);
}
