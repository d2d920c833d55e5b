import { join } from 'node:path';
import { makePrivateFolder } from '../../system/files';
import type { ConnectionContext, RunningCommand } from '../shell';
import { runWithWorkingClient } from './choose-client';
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
  const settings = await SshSettings.resolve(target, scratchFolder);
  return runWithWorkingClient(home, JSON.stringify([target.destination, target.identity]), {
    async library() {
      const [known, { libraryCanConnect, runOverLibrary }] = await Promise.all([
        knownKeys(settings),
        import('./library-client'),
      ]);
      return libraryCanConnect(settings, known) ? runOverLibrary(settings, known, command, questions, signal) : null;
    },
    system() {
      signal.throwIfAborted();
      return runOverSystem(settings, command, questions, scratchFolder, signal);
    },
  });
}
