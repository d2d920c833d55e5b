import { LidhopError } from '../../../shared/model/errors';
import { App } from '../../app/app';
import { stillArmed } from '../../guard/service';
import { openInBrowser } from '../../system/desktop';
import { serveBrowser } from '../browser-server';
import type { Context } from '../context';
import { interrupted } from '../foreground';
import { print, tell } from '../terminal';

export async function ui(context: Context, { port = '0', open }: { port?: string; open: boolean }): Promise<void> {
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65535)
    throw new LidhopError('usage', `"${port}" is not a port.`, 'Give a number up to 65535.');
  const stop = interrupted();
  const app = new App();
  const { url, launchUrl } = await serveBrowser(app, Number(port));
  app.start();
  context.output({ url }, () => print(url));
  tell('Lidhop is at that address, for this computer only, and guards your repos until Ctrl-C.');
  if (open) await openInBrowser(launchUrl).catch(() => tell('No browser could be started, so open it yourself.'));
  await stop;
  const armed = await app.close();
  if (armed.length > 0) throw stillArmed(armed);
}
