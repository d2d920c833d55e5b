import { type ChildProcess, spawn } from 'node:child_process';
import { systemBus } from '@homebridge/dbus-native';
import { ignore, SerialQueue, withTimeout } from '../system/async';
import { LidWatch, type PowerAdapter, type PowerListener } from './listener';

const LOGIND = {
  destination: 'org.freedesktop.login1',
  path: '/org/freedesktop/login1',
  owner: 'org.freedesktop.login1.Manager',
};
const UPOWER = {
  destination: 'org.freedesktop.UPower',
  path: '/org/freedesktop/UPower',
  owner: 'org.freedesktop.UPower',
};
const BUS = { destination: 'org.freedesktop.DBus', path: '/org/freedesktop/DBus', interface: 'org.freedesktop.DBus' };
const ANSWER_MS = 1000;
const SIGNAL = 4;

interface Message {
  type: number;
  member?: string;
  body?: unknown[];
}

/**
 * A logind lock, held by a child since Node can't receive its descriptor. It ends with its standard input, and so
 * with this process.
 */
class Inhibitor {
  private child?: ChildProcess;

  constructor(
    private readonly args: string[],
    private readonly onRefusal: (why: string | null) => void = ignore,
  ) {}

  hold(): void {
    if (!this.child) {
      const args = ['--who=Lidhop', '--why=Handing a working agent off', ...this.args];
      const child = spawn('systemd-inhibit', args);
      let complaint = '';
      child.stderr.setEncoding('utf8').on('data', (text: string) => (complaint += text));
      // The command runs only once the lock is held, and `cat` then echoes the line below.
      child.stdout.on('data', () => this.onRefusal(null));
      // One that was refused stays on record, so that it is not tried again every second.
      child.on('error', () => (complaint = 'systemd-inhibit is not installed'));
      child.once('close', (code) => {
        if (this.child !== child) return;
        if (code === 0) this.release();
        else this.onRefusal(complaint.trim().replace(/\.$/, '').slice(0, 200) || 'its lock was ended');
      });
      child.stdin.on('error', ignore);
      this.child = child;
    }
    this.child.stdin?.write('\n');
  }

  release(): void {
    this.child?.stdin?.end();
    this.child = undefined;
  }
}

/** logind's delay lock buys time at sleep and shutdown, and its lid lock keeps the network up while "go" is sent. */
export async function watchLinux(listener: PowerListener): Promise<PowerAdapter> {
  const bus = systemBus();
  bus.connection.on('error', ignore);
  const invoke = (message: object): Promise<unknown> =>
    withTimeout(
      new Promise((resolve, reject) =>
        bus.invoke(message, (error, value) => (error ? reject(new Error(error.name)) : resolve(value))),
      ),
      ANSWER_MS,
      () => new Error('the system bus does not answer'),
    );
  const read = ({ owner, ...place }: typeof LOGIND, name: string): Promise<unknown> =>
    invoke({
      ...place,
      interface: 'org.freedesktop.DBus.Properties',
      member: 'Get',
      signature: 'ss',
      body: [owner, name],
    }).then((variant) => (variant as [unknown, unknown[]])[1][0], ignore);
  const subscribe = async (): Promise<void> => {
    await Promise.all(
      [LOGIND, UPOWER].map(({ destination, path }) =>
        invoke({
          ...BUS,
          member: 'AddMatch',
          signature: 's',
          body: [`type='signal',sender='${destination}',path='${path}'`],
        }),
      ),
    );
    // The bus takes a subscription to a service that doesn't exist.
    const { destination, path } = LOGIND;
    await invoke({ destination, path, interface: 'org.freedesktop.DBus.Peer', member: 'Ping' }).catch(() => {
      throw new Error('logind does not answer');
    });
  };
  // A busy machine may be slow to answer the first time.
  await subscribe()
    .catch(subscribe)
    .catch(subscribe)
    .catch((error: unknown) => {
      bus.connection.stream.destroy();
      throw error;
    });

  const delay = new Inhibitor(['--what=sleep:shutdown', '--mode=delay', 'cat'], listener.onDelayRefused);
  // This one blocks, so it lets go by itself if the guard hangs: a laptop must never stay awake in a bag.
  const lidLock = new Inhibitor([
    '--what=handle-lid-switch',
    '--mode=block',
    'bash',
    '-c',
    'while read -t 5; do :; done; exit 0',
  ]);
  const lid = new LidWatch(listener, async () => {
    const [isDocked, isPlugged, usual, plugged] = await Promise.all(
      ['Docked', 'OnExternalPower', 'HandleLidSwitch', 'HandleLidSwitchExternalPower'].map((name) =>
        read(LOGIND, name),
      ),
    );
    return isDocked !== true && !['ignore', 'lock'].includes(String((isPlugged && plugged) || usual));
  });
  const looks = new SerialQueue();
  let isArmed = false;
  const look = (): void =>
    void looks.run(async () => {
      // Older logind doesn't announce the lid, and newer UPower doesn't have it.
      const readings = await Promise.all([read(LOGIND, 'LidClosed'), read(UPOWER, 'LidIsClosed')]);
      if (readings.some((reading) => reading !== undefined)) await lid.report(readings.includes(true));
      if (isArmed && !lid.isShut && readings.includes(false)) lidLock.hold();
      else lidLock.release();
    });

  bus.connection.on('message', ({ type, member, body }: Message) => {
    if (type !== SIGNAL) return;
    if (member === 'PropertiesChanged') return look();
    if (member !== 'PrepareForSleep' && member !== 'PrepareForShutdown') return;
    if (body?.[0] === true) return void listener.sleep().then(() => delay.release());
    delay.hold();
    listener.wake();
  });
  delay.hold();
  return {
    setArmed(armed) {
      if (armed === isArmed) return;
      isArmed = armed;
      lid.poll(armed ? look : undefined);
      // The wake that would have taken the lock again may never have been announced.
      if (armed) delay.hold();
      else look();
    },
    close() {
      isArmed = false;
      lid.poll(undefined);
      delay.release();
      lidLock.release();
      bus.connection.stream.destroy();
    },
  };
}
