import { messageOf } from '../../shared/model/errors';

/** One file plays four parts on a host. Each loads only its own code. */
async function play(role: string | undefined, hostFolder = '', detail = ''): Promise<void> {
  // Under its own name it survives an agent's, or anyone's, `pkill node`.
  process.title = `lidhop-${role ?? ''}`;
  if (role === 'gate') return (await import('./gate/gate')).runGate(hostFolder, detail === 'text');
  if (role === 'warden') return (await import('./warden/serve')).runWarden(hostFolder, detail);
  if (role === 'boot') return (await import('./gate/boot')).runBoot(hostFolder);
  if (role === 'keeper') return (await import('./keeper/serve')).runKeeper();
  throw new Error('This program is started by Lidhop, not by hand.');
}

play(process.argv[2], process.argv[3], process.argv[4]).then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  },
);
