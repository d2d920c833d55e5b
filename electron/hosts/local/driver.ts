import { LidhopError } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import { commandPipe } from '../../system/command-pipe';
import type { DriverContext, HostDriver } from '../driver';
import { machineDriver } from '../machine-driver';
import type { MachineShell } from '../shell';
import { localHostFolder } from './folder';

/**
 * The variables that the host's programs need. All others are left out, since they may hold the user's keys and tokens.
 */
const PASSED_VARIABLES =
  /^(?:PATH|HOME|USER|LOGNAME|LANG|TMPDIR|XDG_(?:RUNTIME_DIR|CONFIG_HOME|DATA_HOME)|DOCKER_(?:HOST|CONTEXT|CONFIG)|CONTAINER_HOST|CONTAINERS_\w*CONF|NODE_EXTRA_CA_CERTS|GOPROXY|PIP_(?:EXTRA_)?INDEX_URL|npm_config_registry)$/i;

const localShell: MachineShell = {
  runScript(script, { home, signal }) {
    if (process.platform === 'win32') {
      throw new LidhopError(
        'host_missing_tool',
        'The local host needs tmux, which Windows lacks.',
        'Add a server with `lidhop host add`.',
      );
    }
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_VARIABLES.test(name)));
    // Electron's binary is no use as the Node inside a sandbox, so under the app the script looks for one.
    const node = process.versions.electron ? '' : process.execPath;
    const pipe = commandPipe(
      '/bin/sh',
      ['-c', `d="$1"; n="$2"; ${script}`, 'sh', localHostFolder(home), node],
      env,
      signal,
    );
    return Promise.resolve({ ...pipe, ended: pipe.exit.then(({ stderr }) => stderr) });
  },
};

export const openDriver = (host: Host, context: DriverContext): HostDriver => machineDriver(host, localShell, context);
