import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually } from './support/guest.mjs';
import { startLaptopGuest } from './support/laptop-guest.mjs';
import { FEED_PORT, MACHINES, SCREENSHOTS } from './support/places.mjs';
import { userOf } from './support/user.mjs';

const PANEL = `<channel name="xfce4-panel" version="1.0">
  <property name="configver" type="int" value="2"/>
  <property name="panels" type="array"><value type="int" value="1"/>
    <property name="panel-1" type="empty">
      <property name="position" type="string" value="p=6;x=0;y=0"/><property name="size" type="uint" value="32"/>
      <property name="length" type="uint" value="100"/><property name="position-locked" type="bool" value="true"/>
      <property name="plugin-ids" type="array"><value type="int" value="1"/></property>
    </property>
  </property>
  <property name="plugins" type="empty"><property name="plugin-1" type="string" value="systray"/></property>
</channel>`;
const MAY_INSTALL = `polkit.addRule(function (action, subject) {
  if (action.id == 'org.freedesktop.policykit.exec' && subject.user == 'me') return polkit.Result.YES;
});`;

let s, user;
const feed = createServer((request, response) => {
  const file = join(MACHINES, 'feed', basename(new URL(request.url, 'http://feed').pathname));
  if (existsSync(file)) createReadStream(file).pipe(response);
  else response.writeHead(404).end();
});

const shoot = (name) => s.screenshot(join(SCREENSHOTS, `desktop-${name}.png`));
const trayItems = () =>
  s.sh(
    'busctl --user get-property org.kde.StatusNotifierWatcher /StatusNotifierWatcher org.kde.StatusNotifierWatcher RegisteredStatusNotifierItems || true',
  );

/** Opens the tray's menu with the mouse, and chooses the item that is `fromEnd` places above the last. */
async function chooseInTray(fromEnd, name) {
  await s.sh('xdotool mousemove 14 16 click 3; sleep 5');
  await shoot(name);
  await s.sh(`xdotool key End ${'Up '.repeat(fromEnd)} Return`);
}

/** Waits until the notification daemon shows this text, and then takes its notifications down. */
async function untilNotified(text, name) {
  await eventually(`a notification says ${text}`, async () => (await s.sh('cat ~/notifications')).includes(text));
  await shoot(name);
  await s.sh(
    ': > ~/notifications; busctl --user call org.freedesktop.Notifications /org/freedesktop/Notifications org.dunstproject.cmd0 NotificationCloseAll',
  );
}

beforeAll(async () => {
  s = await startLaptopGuest({ lease: '3m' });
  user = userOf(s);
  await once(feed.listen(FEED_PORT, '127.0.0.1'), 'listening');
  const stopSharing = await s.guest.share(FEED_PORT);
  await s.json('auto', 'on', '--yes');
  await s.sh('install -D /dev/stdin ~/.config/xfce4/xfconf/xfce-perchannel-xml/xfce4-panel.xml', PANEL);
  await s.openTerminal('Xvfb :1 -screen 0 1280x800x24');
  await eventually('the display is up', () => s.sh('xdotool getmouselocation 2>/dev/null || true'));
  await s.openTerminal('xfce4-panel --disable-wm-check');
  await s.openTerminal('stdbuf -oL dunst -print >> ~/notifications');
  await eventually('the panel has a tray', async () => (await trayItems()).startsWith('as 0'));
  await s.openTerminal('setsid lidhop-app --hidden --disable-gpu > ~/app.log 2>&1; sleep 3000');
  await untilNotified('Lidhop 99.0.0 is ready', 'update-ready');
  stopSharing();
});
afterAll(async () => {
  feed.close().closeAllConnections();
  await s?.close();
});

test('the installed app is in the panel’s tray, and takes a session through a closed lid', async () => {
  expect(await trayItems()).toMatch(/^as 1/);
  const task = await user.beginTask('claude');
  await chooseInTray(1, 'tray-protected');
  await untilNotified('An agent is at work, and would be unprotected', 'update-refused');
  expect(await s.sh('dpkg-query -W lidhop')).not.toContain('99.0.0');

  expect(await s.underShutLid(task.untilDoneThere)).toBe('sleep');
  await untilNotified('shop: finished while you were away', 'morning');
  await task.expectHome();
});

test('an update that is not authorised leaves the app protecting, and one that is restarts it as the new release', async () => {
  await chooseInTray(1, 'tray-idle');
  await untilNotified('The update was not installed', 'update-failed');
  await eventually('it protects again', async () => (await s.json('auto', 'status')).guardRunning);

  const appPid = () => s.sh('readlink ~/.local/share/lidhop/app/SingletonLock || true');
  const before = await appPid();
  await s.guest.root('cat > /etc/polkit-1/rules.d/50-lab.rules', MAY_INSTALL);
  await chooseInTray(1, 'tray-again');
  await eventually('the app has restarted', async () => ![before, ''].includes(await appPid()));
  expect(await s.sh('dpkg-query -W lidhop')).toContain('99.0.0');
  await eventually('it protects again', async () => (await s.json('auto', 'status')).guardRunning);
});
