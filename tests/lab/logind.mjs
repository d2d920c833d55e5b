import { join } from 'node:path';
import { until } from './processes.mjs';

const MANAGER = 'org.freedesktop.login1.Manager';

/** python-dbusmock's logind on a private bus, which this laptop's programs then take for the system's. */
export async function startLogind(laptop) {
  const address = `unix:path=${join(laptop.env.TMPDIR, 'bus')}`;
  laptop.env.DBUS_SYSTEM_BUS_ADDRESS = address;
  const bus = laptop.start('dbus-daemon', ['--session', '--nofork', '--print-address', `--address=${address}`]);
  await until('the bus is up', () => bus.output().stdout);
  const mock = laptop.start('/usr/bin/python3', ['-m', 'dbusmock', '--system', '--template', 'logind']);
  const call = (method, ...args) =>
    laptop.start('gdbus', [
      'call',
      '--system',
      '-d',
      'org.freedesktop.login1',
      '-o',
      '/org/freedesktop/login1',
      '-m',
      method,
      ...args,
    ]).done;
  const addFlag = async (name) =>
    (await call('org.freedesktop.DBus.Mock.AddProperty', MANAGER, name, '<false>')).code === 0;
  await until('logind is up', () => addFlag('LidClosed'));
  await addFlag('Docked');
  const logind = {
    set: (name, value) => call('org.freedesktop.DBus.Properties.Set', MANAGER, name, `<${value}>`),
    emit: (signal, value) => call('org.freedesktop.DBus.Mock.EmitSignal', MANAGER, signal, 'b', `[<${value}>]`),
    refuseLocks: () =>
      call(
        'org.freedesktop.DBus.Mock.AddMethod',
        MANAGER,
        'Inhibit',
        'ssss',
        'h',
        '"raise Exception(\'Access denied\')"',
      ),
    /** The kinds of inhibitor lock that Lidhop holds, such as "sleep:shutdown". */
    locks: async () =>
      Array.from(
        (await call(`${MANAGER}.ListInhibitors`)).stdout.matchAll(/'([\w:-]+)', 'Lidhop', 'Handing/g),
        ([, what]) => what,
      ),
    holds: (what, isHeld = true) =>
      until(
        `Lidhop ${isHeld ? 'holds' : 'lets go of'} ${what}`,
        async () => (await logind.locks()).includes(what) === isHeld,
      ),
    close: () => [mock, bus].forEach(({ child }) => child.kill()),
  };
  return logind;
}
