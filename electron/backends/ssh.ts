import { join } from 'node:path';
import type { SshHost } from '../../shared/host';
import { shellQuote } from '../../shared/shell-quote';
import { runOverSsh } from '../ssh/connect';
import type { Backend } from './backend';
import { IN_HOME } from './bootstrap';

export function sshBackend(host: SshHost): Backend {
  return {
    runScript: (script, { home, questions, signal }) =>
      runOverSsh(host, shellQuote('sh', '-c', IN_HOME + script), questions, join(home, 'ssh'), signal),
  };
}
