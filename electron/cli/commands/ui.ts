import { LidhopError } from '../../../shared/model/errors';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { interrupted } from '../foreground';
import { print, printNote } from '../terminal';

export const ui: CommandDefinition = {
  syntax: 'ui',
  description: 'serve the app’s window to a browser, and keep repos protected',
  flags: [
    flag('--port <number>', 'the port on loopback (default: any free one)'),
    flag('--no-open', 'only print the address'),
  ],
  examples: ['ui --no-open --port 7777'],
  async run(context, { port = '0', open }: { port?: string; open: boolean }) {
    const { App } = await import('../../app/app');
    const { stillArmed } = await import('../../guard');
    const { openInBrowser } = await import('../../system/desktop');
    const { serveBrowser } = await import('../browser-server');
    if (!/^\d{1,5}$/.test(port) || Number(port) > 65535)
      throw new LidhopError('usage', `"${port}" is not a port.`, 'Give a number up to 65535.');
    const interruption = interrupted();
    const app = new App();
    const { url, launchUrl } = await serveBrowser(app, Number(port));
    app.start();
    context.output({ url }, () => print(url));
    printNote('Lidhop is at that address, for this computer only, and protects your repos until Ctrl-C.');
    if (open)
      await openInBrowser(launchUrl).catch(() => printNote('No browser could be started, so open it yourself.'));
    await interruption;
    const armedRepos = await app.close();
    if (armedRepos.length > 0) throw stillArmed(armedRepos);
  },
};
