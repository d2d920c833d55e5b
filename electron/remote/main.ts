import { messageOf } from '../../shared/model/errors';
import { setDebugSink } from '../system/debug-log';
import { appendLine } from '../system/log-file';
import { setProxySource } from '../system/proxy';
import { downloadVariables } from './download-variables';
import { debugLogFile } from './paths';

/** One file holds the programs that run on a host. Each loads only its own code. */
async function run(role: string | undefined, hostFolder = '', detail = ''): Promise<void> {
  // Under its own name it survives an agent's, or anyone's, `pkill node`.
  process.title = `lidhop-${role ?? ''}`;
  // The agent runs this one, in its sandbox.
  if (role === 'pull-request')
    return (await import('./keeper/pull-request-command')).runPullRequestCommand(process.argv.slice(3));
  // The keeper can't write outside its sandbox, and sends its lines to the warden.
  const source = role === 'warden' ? detail : role;
  if (role !== 'keeper') setDebugSink((line) => appendLine(debugLogFile(hostFolder), `${source}: ${line}`));
  if (role !== 'keeper') setProxySource(() => downloadVariables(hostFolder));
  if (role === 'gate') return (await import('./gate/serve')).runGate(hostFolder, detail === 'text');
  if (role === 'warden') return (await import('./warden/serve')).runWarden(hostFolder, detail);
  if (role === 'boot') return (await import('./gate/boot')).runBoot(hostFolder);
  if (role === 'cli') return (await import('./cli/main')).runHostCli(hostFolder, process.argv.slice(4));
  if (role === 'keeper') return (await import('./keeper/serve')).runKeeper();
  throw new Error('This program is started by Lidhop, not by hand.');
}

run(process.argv[2], process.argv[3], process.argv[4]).then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  },
);
