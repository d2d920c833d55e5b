import { systemBus } from '@homebridge/dbus-native';
import { hasCode } from '../../shared/model/errors';
import { SerialQueue, withTimeout } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { Inhibitor } from './inhibitor';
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
const SIGNAL_MESSAGE = 4;
/** The bus's answers about a service or property that this system doesn't have. */
const NOT_OFFERED = ['ServiceUnknown', 'UnknownProperty', 'InvalidArgs'].map(
  (name) => `org.freedesktop.DBus.Error.${name}`,
);

interface BusMessage {
  type: number;
  member?: string;
  body?: unknown[];
}

/** logind's delay lock buys time at sleep and shutdown, and its lid lock keeps the network up while "go" is sent. */
export async function watchLinux(listener: PowerListener): Promise<PowerAdapter> {
  const bus = systemBus();
  bus.connection.on('error', logIgnored('use the system bus'));
  const invoke = (message: object): Promise<unknown> =>
    withTimeout(
      new Promise((resolve, reject) =>
        bus.invoke(message, (error, value) =>
          error ? reject(Object.assign(new Error(error.name), { code: error.name })) : resolve(value),
        ),
      ),
      ANSWER_MS,
      () => new Error('the system bus does not answer'),
    );
  const readProperty = ({ owner, ...place }: typeof LOGIND, name: string): Promise<unknown> =>
    invoke({
      ...place,
      interface: 'org.freedesktop.DBus.Properties',
      member: 'Get',
      signature: 'ss',
      body: [owner, name],
    }).then(
      (variant) => (variant as [unknown, unknown[]])[1][0],
      (error: unknown) => {
        if (!hasCode(error, ...NOT_OFFERED)) logIgnored(`read ${name} from the system bus`)(error);
      },
    );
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
    // The bus accepts a subscription even to a service that doesn't exist, so logind is asked too.
    const { destination, path } = LOGIND;
    await invoke({ destination, path, interface: 'org.freedesktop.DBus.Peer', member: 'Ping' }).catch(
      (cause: unknown) => {
        throw new Error('logind does not answer', { cause });
      },
    );
  };
  // A busy machine may be slow to answer the first time.
  await subscribe()
    .catch(subscribe)
    .catch(subscribe)
    .catch((error: unknown) => {
      bus.connection.stream.destroy();
      throw error;
    });

  const delayLock = new Inhibitor(['--what=sleep:shutdown', '--mode=delay', 'cat'], listener.onDelayRefused);
  // The lid lock blocks sleep, so it lets go by itself unless `hold` is called every few seconds. If the guard hangs,
  // a laptop must never stay awake in a bag.
  const lidLock = new Inhibitor([
    '--what=handle-lid-switch',
    '--mode=block',
    'bash',
    '-c',
    'while read -t 5; do :; done; exit 0',
  ]);
  const lid = new LidWatch(listener, async () => {
    const [isDocked, isPlugged, usualAction, pluggedAction] = await Promise.all(
      ['Docked', 'OnExternalPower', 'HandleLidSwitch', 'HandleLidSwitchExternalPower'].map((name) =>
        readProperty(LOGIND, name),
      ),
    );
    return isDocked !== true && !['ignore', 'lock'].includes(String((isPlugged && pluggedAction) || usualAction));
  });
  const lidReadings = new SerialQueue();
  let isArmed = false;
  const readLid = (): void => {
    void lidReadings.run(async () => {
      // Older logind doesn't announce the lid, and newer UPower doesn't have it.
      const readings = await Promise.all([readProperty(LOGIND, 'LidClosed'), readProperty(UPOWER, 'LidIsClosed')]);
      if (readings.some((reading) => reading !== undefined)) await lid.report(readings.includes(true), true);
      if (isArmed && !lid.isShut && readings.includes(false)) lidLock.hold();
      else lidLock.release();
    });
  };

  bus.connection.on('message', ({ type, member, body }: BusMessage) => {
    if (type !== SIGNAL_MESSAGE) return;
    if (member === 'PropertiesChanged') return readLid();
    if (member !== 'PrepareForSleep' && member !== 'PrepareForShutdown') return;
    const isFallingAsleep = body?.[0] === true;
    if (isFallingAsleep) {
      void listener.sleep().then(() => delayLock.release());
    } else {
      delayLock.hold();
      listener.wake();
    }
  });
  delayLock.hold();
  return {
    setArmed(armed) {
      if (armed === isArmed) return;
      isArmed = armed;
      lid.poll(armed ? readLid : undefined);
      // The wake that would have taken the lock again may never have been announced.
      if (armed) delayLock.hold();
      else readLid();
    },
    close() {
      isArmed = false;
      lid.poll(undefined);
      delayLock.release();
      lidLock.release();
      bus.connection.stream.destroy();
    },
  };
}
