import { makePrivateFolder } from '../../system/files';
import { knownKeys } from './known-hosts';
import { libraryCanConnect, runOverLibrary } from './library-client';
import { SshSettings } from './settings';
import { runOverSystem } from './system-client';
import type { RunningCommand, SshQuestions, SshTarget } from './types';

/** Runs a command on a host as the user's own `ssh` would reach it. Aborting `signal` closes the connection. */
export async function runOverSsh(
  target: SshTarget,
  command: string,
  questions: SshQuestions,
  scratchFolder: string,
  signal: AbortSignal,
): Promise<RunningCommand> {
  await makePrivateFolder(scratchFolder);
  const settings = await SshSettings.resolve(target, scratchFolder);
  const known = await knownKeys(settings);
  const direct = libraryCanConnect(settings, known)
    ? await runOverLibrary(settings, known, command, questions, signal)
    : null;
  signal.throwIfAborted();
  return direct ?? runOverSystem(settings, command, questions, scratchFolder, signal);
}
