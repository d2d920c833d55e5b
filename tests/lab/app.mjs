import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { root } from '../../build/setup.mjs';
import { killGuard } from './host.mjs';
import { until } from './processes.mjs';

export async function startDisplay(laptop, size = '1280x800') {
  const server = spawn('Xvfb', ['-displayfd', '1', '-screen', '0', `${size}x24`], {
    env: laptop.env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  return { DISPLAY: `:${String(await once(server.stdout, 'data')).trim()}`, close: () => server.kill() };
}

/** With no GPU, drawing one spinner takes most of a core. */
export const stopAnimations = (page) => page.emulateMedia({ reducedMotion: 'reduce' });

/** The real app, on a display of its own. */
export async function launchApp(laptop, { flags = [], displaySize } = {}) {
  // Playwright takes half a second to load, and most tests that import this file open no app.
  const { _electron } = await import('playwright');
  const display = await startDisplay(laptop, displaySize);
  const electron = await _electron.launch({
    executablePath: process.env.LAB_ELECTRON,
    args: ['--no-sandbox', '--disable-gpu', `${root}/tests/lab/app-entry`, ...flags],
    env: { ...laptop.env, DISPLAY: display.DISPLAY, DBUS_SESSION_BUS_ADDRESS: 'disabled:' },
  });
  const child = electron.process();
  const exited = once(child, 'exit');
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));

  electron.context().setDefaultTimeout(60_000);
  electron.on('window', (page) => stopAnimations(page).catch(() => undefined));
  const labels = () => electron.evaluate(() => globalThis.menu?.items.map(({ label }) => label).filter(Boolean) ?? []);
  const page = flags.includes('--hidden') ? undefined : await electron.firstWindow();
  if (page) await stopAnimations(page);
  const app = {
    electron,
    child,
    exited,
    labels,
    output: () => output,
    page,
    recorded: (kind) => electron.evaluate((_, name) => globalThis.recorded[name], kind),
    trayIcon: () => electron.evaluate(() => /(\w+)\.png$/.exec(globalThis.icon)?.[1]),
    trayShows: (pattern) =>
      until(`the tray shows ${pattern}`, async () => (await labels()).find((label) => label.match(pattern))),
    async clickInTray(pattern, inner) {
      const click = (_, [source, start]) => {
        const item = globalThis.menu?.items.find(({ label }) => label.match(source));
        const target = start ? item?.submenu.items.find(({ label }) => label.startsWith(start)) : item;
        if (target?.enabled) setTimeout(() => target.click());
        return target?.enabled;
      };
      await until(`the tray offers ${pattern} ${inner ?? ''}`, () => electron.evaluate(click, [pattern, inner]));
    },
    notified: (pattern) =>
      until(`a notification says ${pattern}`, async () =>
        (await app.recorded('notifications')).find((text) => text.match(pattern)),
      ),
    async close() {
      killGuard(child);
      await exited;
      display.close();
    },
  };
  return app;
}
