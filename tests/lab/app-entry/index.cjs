// Starts the app for a test. Native menus, dialogs and notifications can't be clicked or read from outside,
// so they are recorded in globals that a test can read.
const { Tray, dialog, Notification, shell } = require('electron');

const recorded = { notifications: [], links: [] };
globalThis.recorded = recorded;
for (const [method, name] of Object.entries({ setContextMenu: 'menu', setImage: 'icon' })) {
  const original = Tray.prototype[method];
  Tray.prototype[method] = function (value) {
    globalThis[name] = value;
    original.call(this, value);
  };
}
dialog.showMessageBox = async ({ message }) => {
  console.log(`dialog: ${message}`);
  return { response: 0 };
};
shell.openExternal = async (url) => void recorded.links.push(url);
Notification.isSupported = () => true;
Notification.prototype.show = function () {
  recorded.notifications.push(`${this.title}\n${this.body}`);
};

require('../../../dist/main.cjs');
