// A guard with no window or terminal, for a user who doesn't run the app. It makes way when the app starts.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import { pollUntil } from '../../system/async';
import { exists, writePrivateFile } from '../../system/files';
import { ownCommand } from '../../system/launcher';
import type { Engine } from '../engine';
import { askGuard, isGuardListening } from './guard-client';

const START_MS = 30 * SECOND;

/** An empty file, which is there for as long as the user wants such a guard. */
const markOf = (home: string): string => join(home, 'background-guard');

export const wantsBackgroundGuard = (home: string): Promise<boolean> => exists(markOf(home));

export const forgetBackgroundGuard = (home: string): Promise<void> => rm(markOf(home), { force: true });

/** Starts it if it is wanted and no guard runs, as after a restart of the computer. */
export async function reviveBackgroundGuard({ home }: Engine): Promise<void> {
  if (!(await wantsBackgroundGuard(home)) || (await isGuardListening(home))) return;
  const { program, args, env } = ownCommand('guard', '--stand-in');
  const child = spawn(program, args, { env, cwd: '/', detached: true, windowsHide: true, stdio: 'ignore' });
  await once(child, 'spawn');
  child.unref();
}

export async function startBackgroundGuard(engine: Engine): Promise<void> {
  await writePrivateFile(markOf(engine.home), '');
  await reviveBackgroundGuard(engine);
  // It listens a moment before it answers.
  if (!(await pollUntil(async () => (await askGuard(engine.home)) !== undefined, START_MS)))
    throw new LidhopError('no_guard', 'Lidhop did not start in the background.');
}
