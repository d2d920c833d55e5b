import { LidhopError } from '../../../shared/model/errors';
import type { RepoPlace } from '../../../shared/model/sandbox-record';
import { fileDiff } from '../../checkpoint/file-diff';
import { readCachedState } from '../../store/cached-state';
import { readPulled } from '../../store/pulled';
import { readRecord } from '../../store/records';
import { storeOf } from '../../store/repos';
import type { Engine } from '../engine';
import { laptopPlaceOf, resumeCommand } from '../sessions';

/**
 * What the sandbox did to one file, as of the last dry run. `place` is where that ran, for another computer's sandbox.
 */
export async function changeInSandbox(
  engine: Engine,
  id: string,
  path: string,
  place: RepoPlace,
): Promise<string | null> {
  const [record, cached, pulled] = await Promise.all([
    readRecord(engine.home, id),
    readCachedState(engine.home, id),
    readPulled(engine.home, id),
  ]);
  const base = record?.base ?? cached?.state.base;
  const last = pulled?.checkpoint ?? record?.result?.checkpoint;
  if (!base || !last) throw new LidhopError('no_sandbox', `Nothing has been fetched from ${id}.`);
  return fileDiff(await storeOf(engine.home, place), base, last, path);
}

/** How to carry on with a session that has come home. */
export async function wayToResume(engine: Engine, id: string): Promise<{ cwd: string; command: string }> {
  const [record, cached] = await Promise.all([readRecord(engine.home, id), readCachedState(engine.home, id)]);
  if (!record?.repo || !record.result?.sessionId || !cached)
    throw new LidhopError('wrong_state', `The session of ${id} is not home.`, 'Bring it back first.');
  const { spec } = cached.state;
  return {
    cwd: record.repo.root,
    command: resumeCommand(
      spec,
      laptopPlaceOf(spec, record.repo.root, record.result.currentSessionId ?? record.result.sessionId),
    ),
  };
}
