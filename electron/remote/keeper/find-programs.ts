import { delimiter, resolve } from 'node:path';
import { mapLimited } from '../../system/async';
import { findProgram } from '../../system/run';
import { type Keeper, workEnvironment } from './keeper';

/** For each program, whether it is on the PATH that the agent and its hooks get. */
export function findPrograms(keeper: Keeper, programs: readonly string[]): Promise<boolean[]> {
  const folders = (workEnvironment(keeper).PATH ?? '')
    .split(delimiter)
    .map((folder) => resolve(keeper.layout.repo, folder));
  return mapLimited(programs, async (program) => (await findProgram(program, folders)) !== undefined);
}
