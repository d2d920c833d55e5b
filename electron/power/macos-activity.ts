/** NSActivityUserInitiatedAllowingIdleSystemSleep: no App Nap, and the Mac sleeps as it always does. */
const WITHOUT_APP_NAP = 0x00efffff;
const REASON = 'Ready to hand a working agent off';

/**
 * Returns the function that begins and ends an NSProcessInfo activity. Without one, App Nap delays a menu bar app's
 * timers by several seconds: the lid is seen late, and the delay looks like a sleep.
 */
export async function bindActivity(libraries: { foundation: string; objc: string }): Promise<(isOn: boolean) => void> {
  const koffi = await import('koffi');
  // Loading Foundation makes its classes known to the runtime.
  const loaded = { foundation: koffi.load(libraries.foundation), objc: koffi.load(libraries.objc) };
  const bind = (name: string, ...parameters: string[]): ((...args: unknown[]) => unknown) =>
    loaded.objc.func(name, 'void *', parameters);
  const classNamed = bind('objc_getClass', 'const char *');
  const selector = bind('sel_registerName', 'const char *');
  const openPool = bind('objc_autoreleasePoolPush');
  const closePool = bind('objc_autoreleasePoolPop', 'void *');
  /** On Apple silicon, objc_msgSend must be called with the very signature of the method. */
  const method = (name: string, ...parameters: string[]): ((receiver: unknown, ...args: unknown[]) => unknown) => {
    const send = bind('objc_msgSend', 'void *', 'void *', ...parameters);
    return (receiver, ...args) => send(receiver, selector(name), ...args);
  };
  const stringFrom = method('stringWithUTF8String:', 'const char *');
  const begin = method('beginActivityWithOptions:reason:', 'uint64_t', 'void *');
  const end = method('endActivity:', 'void *');
  const retain = method('retain');
  const release = method('release');
  const processInfo = method('processInfo')(classNamed('NSProcessInfo'));

  let activity: unknown;
  return (isOn) => {
    const pool = openPool();
    if (isOn) {
      activity ??= retain(begin(processInfo, WITHOUT_APP_NAP, stringFrom(classNamed('NSString'), REASON)));
    } else if (activity) {
      end(processInfo, activity);
      release(activity);
      activity = undefined;
    }
    closePool(pool);
  };
}
