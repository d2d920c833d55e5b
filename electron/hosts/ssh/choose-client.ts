import { hasCode } from '../../../shared/model/errors';
import { readSshClient, saveSshClient, type SshClientName } from '../../store/ssh-clients';
import { logIgnored } from '../../system/debug-log';
import type { RunningCommand } from '../shell';

/** The two ways to run one command on one server. */
export interface SshClients {
  /** The ssh2 library. Null where it can't log in but OpenSSH still may. */
  library(): Promise<RunningCommand | null>;
  /** The user's own `ssh`. If it did not log in, the command has ended and says why. */
  system(): Promise<{ command: RunningCommand; isLoggedIn: boolean }>;
}

/**
 * Tries the client that last worked for this login, and the other one if that fails. The library is the default, so
 * nothing is stored for a server that it can log in to.
 */
export async function runWithWorkingClient(home: string, login: string, clients: SshClients): Promise<RunningCommand> {
  const remembered = (await readSshClient(home, login).catch(logIgnored('read which SSH client works'))) ?? 'library';
  const worked = (client: SshClientName, command: RunningCommand): RunningCommand => {
    // This is not waited for, since the command's output must be read before the command can end.
    if (client !== remembered) void saveSshClient(home, login, client).catch(logIgnored('save which SSH client works'));
    return command;
  };

  const first = remembered === 'library' && (await clients.library());
  if (first) return first;
  const { command, isLoggedIn } = await clients.system();
  if (isLoggedIn) return worked('system', command);
  // A host key that was declined or has changed is never put to the other client.
  if (remembered === 'library' || hasCode(await command.ended, 'host_key_unknown', 'host_key_changed')) return command;
  const second = await clients.library();
  return second ? worked('library', second) : command;
}
