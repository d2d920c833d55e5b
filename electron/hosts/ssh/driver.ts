import { join } from 'node:path';
import type { SshHost } from '../../../shared/model/host';
import { shellQuote } from '../../../shared/text/shell-quote';
import { IN_HOME } from '../bootstrap';
import type { Backend } from '../machine';
import { runOverSsh } from './connect';

export function sshBackend(host: SshHost): Backend {
  return {
    runScript: (script, { home, questions, signal }) =>
      runOverSsh(host, shellQuote('sh', '-c', IN_HOME + script), questions, join(home, 'ssh'), signal),
  };
}
