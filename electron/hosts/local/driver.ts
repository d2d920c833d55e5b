import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { commandPipe } from '../../system/command-pipe';
import type { Backend } from '../machine';

export const localHostFolder = (home: string): string => join(home, 'local-host');

/** What the host's programs need. The user's keys and tokens are no business of a warden's. */
const PASSED =
  /^(?:PATH|HOME|USER|LOGNAME|LANG|TMPDIR|XDG_(?:RUNTIME_DIR|CONFIG_HOME|DATA_HOME)|DOCKER_(?:HOST|CONTEXT|CONFIG)|CONTAINER_HOST|CONTAINERS_\w*CONF|NODE_EXTRA_CA_CERTS|GOPROXY|PIP_(?:EXTRA_)?INDEX_URL|npm_config_registry)$/i;

export const localBackend: Backend = {
  runScript(script, { home, signal }) {
    if (process.platform === 'win32') {
      throw new LidhopError(
        'host_missing_tool',
        'The local host needs tmux, which Windows lacks.',
        'Add a server with `lidhop host add`.',
      );
    }
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED.test(name)));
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
