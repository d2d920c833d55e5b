import { once } from 'node:events';
import { get } from 'node:http';
import { chromium } from 'playwright';
import { expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { findChromium } from '../../build/setup.mjs';
import { CLI, read, scene, until } from '../helpers/index.mjs';
import { button, screenShows } from '../helpers/window.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  '`lidhop ui` serves a whole journey to Chromium, runs the guard, and admits nobody else',
  async () => {
    const s = await scene();
    const local = await s.startWorking('codex', [{ shell: 'echo far-$((6*7)) | tee far.txt' }, { say: 'Finished.' }]);
    const ui = s.laptop.start('node', [CLI, 'ui', '--no-open']);
    onTestFinished(() => killGuard(ui.child));
    const url = new URL(await until('it prints its address', () => ui.output().stdout));
    expect(url.hostname).toBe('127.0.0.1');

    const status = async (path, headers) =>
      (await once(get({ host: url.hostname, port: url.port, path, headers }), 'response'))[0].resume().statusCode;
    const page = `/${url.search}`;
    expect(
      await Promise.all([
        status(page),
        status('/'),
        status('/?token=wrong'),
        status(page, { host: `rebind.example.test:${url.port}` }),
        status(page, { origin: 'http://example.test' }),
        status('/../lidhop.cjs'),
        status('/%2e%2e/main.cjs'),
      ]),
    ).toEqual([200, 403, 403, 403, 403, 404, 404]);
    const opens = (path, origin) => {
      const socket = new WebSocket(`ws://${url.host}${path}`, { origin });
      return once(socket, 'open').then(
        () => {
          socket.close();
          return true;
        },
        () => false,
      );
    };
    expect(
      await Promise.all([
        opens(page, url.origin),
        opens('/', url.origin),
        opens(page, 'http://example.test'),
        opens(page, undefined),
      ]),
    ).toEqual([true, false, false, false]);

    const browser = await chromium.launch({
      executablePath: findChromium(),
      env: s.laptop.env,
      args: ['--disable-gpu'],
    });
    onTestFinished(() => browser.close());
    const tab = await browser.newPage({ reducedMotion: 'reduce' });
    tab.setDefaultTimeout(60_000);
    const sockets = [];
    await tab.routeWebSocket(/./, (socket) => sockets.push(socket.connectToServer()));
    await tab.goto(url.href);
    // As the browser does when the computer sleeps.
    await button(tab, 'Hand off').waitFor();
    await Promise.all([tab.waitForEvent('load'), sockets[0].close()]);
    await button(tab, 'Hand off').click();
    await button(tab.getByRole('dialog'), 'Hand off').click();
    await local.done;
    await screenShows(tab, /far-42.*Finished\./s);
    await button(tab.getByRole('main'), 'Bring back').click();
    await tab.getByRole('region', { name: 'Diff' }).getByText('far-42').waitFor();
    await button(tab.getByRole('dialog'), 'Bring back').click();
    await button(tab, 'Done').click();
    expect([read(s.repo, 'far.txt'), (await s.json(['auto', 'status'])).guardRunning]).toEqual(['far-42\n', true]);

    ui.child.kill('SIGINT');
    expect((await ui.done).code).toBe(0);
    await tab.getByText('has stopped').first().waitFor();
    await button(tab, 'Overview').click();
    await tab.getByText('Not known to be safe').waitFor();
  },
);
