import { logIgnored } from '../system/debug-log';
import { bindActivity } from './macos-activity';
import { LidWatch, type PowerAdapter, type PowerListener } from './listener';

const CAN_SLEEP = 0xe0000270;
const WILL_SLEEP = 0xe0000280;
const HAS_WOKEN = 0xe0000300;
const UTF8 = 0x08000100;

const LIBRARIES = {
  iokit: '/System/Library/Frameworks/IOKit.framework/IOKit',
  coreFoundation: '/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation',
  foundation: '/System/Library/Frameworks/Foundation.framework/Foundation',
  objc: '/usr/lib/libobjc.A.dylib',
  system: '/usr/lib/libSystem.B.dylib',
};

/** Chromium acknowledges sleep at once. As a power client of its own, Lidhop withholds that until "go" has arrived. */
export async function watchMacos(listener: PowerListener, libraries = LIBRARIES): Promise<PowerAdapter> {
  const koffi = await import('koffi');
  const bind = <Result>(library: string, prototype: string): ((...args: unknown[]) => Result) =>
    koffi.load(library).func(prototype);
  const { iokit, coreFoundation, system } = libraries;
  const register = bind<number>(
    iokit,
    'uint32_t IORegisterForSystemPower(void *, _Out_ void **, void *, _Out_ uint32_t *)',
  );
  const deregister = bind(iokit, 'int IODeregisterForSystemPower(uint32_t *)');
  const allow = bind(iokit, 'int IOAllowPowerChange(uint32_t, intptr_t)');
  const deliverOn = bind(iokit, 'void IONotificationPortSetDispatchQueue(void *, void *)');
  const globalQueue = bind(system, 'void *dispatch_get_global_queue(intptr_t, uintptr_t)');
  const matching = bind(iokit, 'void *IOServiceMatching(const char *)');
  const findService = bind<number>(iokit, 'uint32_t IOServiceGetMatchingService(uint32_t, void *)');
  const property = bind(iokit, 'void *IORegistryEntryCreateCFProperty(uint32_t, void *, void *, uint32_t)');
  const cfString = bind(coreFoundation, 'void *CFStringCreateWithCString(void *, const char *, uint32_t)');
  const isTrue = bind<number>(coreFoundation, 'uint8_t CFBooleanGetValue(void *)');
  const release = bind(coreFoundation, 'void CFRelease(void *)');

  const rootDomain = findService(0, matching('IOPMrootDomain'));
  const readFlag = (name: string): boolean | undefined => {
    const key = cfString(null, name, UTF8);
    const value = property(rootDomain, key, null, 0);
    const result = value ? isTrue(value) !== 0 : undefined;
    for (const object of [key, value]) if (object) release(object);
    return result;
  };
  const isLidShut = (): boolean => readFlag('AppleClamshellState') ?? false;
  const causesSleep = (): boolean => readFlag('AppleClamshellCausesSleep') !== false;
  const lid = new LidWatch(listener, causesSleep);
  const setActivity = await bindActivity(libraries).catch(logIgnored('prepare to turn App Nap off'));
  let hasSlept = false;
  const isInDarkWake = (): boolean => (hasSlept &&= isLidShut() && causesSleep() && !listener.hasOtherDisplay?.());

  const onMessage = (_context: unknown, _service: number, type: number, token: number | bigint): void => {
    // Unanswered, either question would hold sleep for thirty seconds.
    if (type === CAN_SLEEP) allow(connection, token);
    if (type === WILL_SLEEP)
      void listener
        // The system is waiting for the answer to this message, so it has not slept yet.
        .sleep({ isCurrent: true })
        .catch(logIgnored('hand off before sleep'))
        .then(() => {
          hasSlept = true;
          allow(connection, token);
        });
    if (type === HAS_WOKEN) listener.wake();
  };
  const callback = koffi.register(
    onMessage,
    koffi.pointer(koffi.proto('void', ['void *', 'uint32_t', 'uint32_t', 'intptr_t'])),
  );
  // koffi writes an `_Out_` parameter into an array's first element.
  const port = [null];
  const notifier = [0];
  const connection = register(null, port, callback, notifier);
  if (connection === 0) throw new Error('macOS refused to announce sleep');
  deliverOn(port[0], globalQueue(0, 0));

  const readLid = (): void => {
    void lid.report(isLidShut(), true);
  };
  let isArmed = false;
  return {
    setArmed(armed) {
      if (armed === isArmed) return;
      isArmed = armed;
      lid.poll(armed ? readLid : undefined);
      setActivity?.(armed);
    },
    isInDarkWake,
    close() {
      lid.poll(undefined);
      setActivity?.(false);
      deregister(notifier);
      koffi.unregister(callback);
    },
  };
}
