import { join } from 'node:path';
import { makePrivateFolder } from '../../system/files';
import { SshSettings } from './settings';

/** The machine that the user's `ssh` would connect to for a name, which may be an alias. */
export async function sshHostName(home: string, name: string): Promise<string | undefined> {
  const scratchFolder = join(home, 'ssh');
  await makePrivateFolder(scratchFolder);
  return (await SshSettings.resolve({ destination: name, identity: null }, scratchFolder)).one('hostname');
}
