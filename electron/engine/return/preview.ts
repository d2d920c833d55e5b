import type { ReturnResult } from '../../../shared/view/return-views';
import type { Engine, Progress } from '../engine';
import { bringBack } from './bring-back';

interface ReturnTarget {
  id: string;
  cwd: string;
  /** Goes by the last checkpoint that reached this computer. */
  offline?: boolean;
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
