// The user's shell, when its sandbox is about to stop.
import { LidhopError } from '../../../shared/model/errors';
import { SECOND } from '../../../shared/text/quantities';
import { withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Warden } from './warden';

const ANSWER_MS = 5 * SECOND;

/** Undefined if no shell has been opened, or the keeper doesn't say. */
async function lookAtShell(warden: Warden): Promise<{ isBusy: boolean; lastLines: string } | undefined> {
  if (!warden.memory.shell || !warden.sandbox) return undefined;
  const silent = (): Error => new LidhopError('sandbox_failed', 'The sandbox did not answer.');
  const asking = warden.sandbox.keeper('shellStatus', {});
  return withTimeout(asking, ANSWER_MS, silent, warden.clock).catch(logIgnored('look at the user’s shell'));
}

/** Whether a command runs in the shell, or did when this was last asked. Either puts off the idle stop. */
export async function isShellInUse(warden: Warden): Promise<boolean> {
  const wasBusy = warden.memory.shell === 'busy';
  const shell = await lookAtShell(warden);
  if (shell) warden.apply({ type: 'shellChecked', isBusy: shell.isBusy });
  return shell !== undefined && (shell.isBusy || wasBusy);
}

export async function saveShellOutput(warden: Warden): Promise<void> {
  const shell = await lookAtShell(warden);
  if (shell) warden.apply({ type: 'shellClosing', lastLines: shell.lastLines });
}
