import { resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { SshHost } from '../../../shared/model/host';
import { shellQuote } from '../../../shared/text/shell-quote';
import { exists, expandHome } from '../../system/files';
import { IN_HOME } from '../bootstrap';
import type { DriverContext, HostDriver } from '../driver';
import { machineDriver } from '../machine-driver';
import type { MachineShell } from '../shell';
import { runOverSsh } from './connect';
import { checkDestination } from './settings';

async function validate(host: SshHost): Promise<SshHost> {
  checkDestination(host.destination);
  const identity = host.identity && resolve(expandHome(host.identity));
  if (identity && !(await exists(identity))) throw new LidhopError('no_such_file', `There is no key file ${identity}.`);
  return { ...host, identity };
}

export function openDriver(host: SshHost, context: DriverContext): HostDriver {
  const shell: MachineShell = {
    runScript: (script, connection) => runOverSsh(host, shellQuote('sh', '-c', IN_HOME + script), connection),
  };
  return { ...machineDriver(host, shell, context), validate: () => validate(host) };
}
