// The app as the desktop starts it: with no terminal's variables, and with notifications that may fail.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { openApp } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

/** The login shell answers only once the returned function has been called. */
function slowShell({ home, env }, line) {
  delete env.TERM;
  writeFiles(home, { '.profile': `until [ -e ~/answer ]; do sleep 0.1; done\n${line}\n` });
  return () => writeFiles(home, { answer: '' });
}

describe.runIf(process.env.LAB_ELECTRON && IS_THOROUGH)('started from the desktop', () => {
  test('it starts without a slow shell, takes its PATH when that comes, and falls back on the notifier there', async () => {
    const s = await scene();
    const { home } = s.laptop;
    writeFiles(home, { 'tools/notify-send': '#!/bin/sh\necho "$@" >> ~/notified\n' });
    chmodSync(join(home, 'tools/notify-send'), 0o755);
    const answer = slowShell(s.laptop, 'export PATH=~/tools:$PATH');
    const app = await openApp(s.laptop, { flags: ['--hidden'] });
    const hasTools = () => app.electron.evaluate(() => process.env.PATH.includes('/tools:'));
    await app.trayShows(/Safe to close/);
    expect(await hasTools()).toBe(false);
    answer();
    await until('the app has the shell’s PATH', hasTools);

    await app.electron.evaluate(({ Notification }) => {
      Notification.prototype.show = function () {
        this.emit('failed', {}, 'The app is not signed.');
      };
    });
    await s.run([{ say: 'All done.' }]);
    await until('the notifier has run', () => has(home, 'notified') && read(home, 'notified').includes('All done.'));
  });

  test('it starts again if the slow shell names another folder for it', async () => {
    const s = await scene();
    const answer = slowShell(s.laptop, 'export LIDHOP_HOME=~/elsewhere');
    const app = await openApp(s.laptop, { flags: ['--hidden'] });
    await app.trayShows(/Safe to close/);
    answer();
    await app.exited;
    await until('it runs on the other folder', () => has(s.laptop.home, 'elsewhere/bin/lidhop'));
  });
});
