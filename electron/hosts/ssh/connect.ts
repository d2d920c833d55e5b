import { join } from 'node:path';
import { makePrivateFolder } from '../../system/files';
import type { ConnectionContext, RunningCommand } from '../shell';
import { knownKeys } from './known-hosts';
import { SshSettings, type SshTarget } from './settings';
import { runOverSystem } from './system-client';

/** Runs a command on a host, connecting as the user's own `ssh` would. */
export async function runOverSsh(
  target: SshTarget,
  command: string,
  { home, questions, signal }: ConnectionContext,
): Promise<RunningCommand> {
  const scratchFolder = join(home, 'ssh');
  await makePrivateFolder(scratchFolder);
  const [settings, { libraryCanConnect, runOverLibrary }] = await Promise.all([
    SshSettings.resolve(target, scratchFolder),
    import('./library-client'),
  ]);
  const known = await knownKeys(settings);
  const direct = libraryCanConnect(settings, known)
    ? await runOverLibrary(settings, known, command, questions, signal)
    : null;
  signal.throwIfAborted();
  return direct ?? runOverSystem(settings, command, questions, scratchFolder, signal);
}
