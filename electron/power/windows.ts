import { noop } from '../system/async';
import { LidWatch, type PowerAdapter, type PowerListener } from './listener';

/** The part of a window that power messages need. Only the app has one. */
export interface MessageWindow {
  getNativeWindowHandle(): Buffer;
  hookWindowMessage(message: number, callback: (wParam: Buffer, lParam: Buffer) => void): void;
  destroy(): void;
}

const WM_POWERBROADCAST = 0x218;
const SETTING_CHANGED = 0x8013;
/** BA3E0F4D-B817-4094-A2D1-D56379E6A0F3, as it lies in memory. */
export const LID_SWITCH = Buffer.from('4d0f3eba17b89440a2d1d56379e6a0f3', 'hex');
/** POWERBROADCAST_SETTING: a GUID, a length, and then the value. */
const VALUE_OFFSET = 20;

/** Windows gives two seconds' notice of sleep and no way to buy more, so the lid's own notification comes first. */
export async function watchWindows(
  listener: PowerListener,
  window: MessageWindow,
  library = 'user32.dll',
): Promise<PowerAdapter> {
  const koffi = await import('koffi');
  const register = koffi
    .load(library)
    .func('void * __stdcall RegisterPowerSettingNotification(uintptr_t, void *, uint32_t)');
  const lid = new LidWatch(listener, () => true);
  let isFirstMessage = true;
  window.hookWindowMessage(WM_POWERBROADCAST, (wParam, lParam) => {
    if (wParam.readUInt32LE() !== SETTING_CHANGED) return;
    const bytes = (length: number): Buffer =>
      Buffer.from(koffi.decode(lParam.readBigUInt64LE(), 'uint8_t', length) as Uint8Array);
    if (!bytes(LID_SWITCH.length).equals(LID_SWITCH)) return;
    const isShut = bytes(VALUE_OFFSET + 4).readUInt32LE(VALUE_OFFSET) === 0;
    // Windows answers the registration with the lid's present state, which is not a change.
    if (isFirstMessage) lid.isShut = isShut;
    isFirstMessage = false;
    void lid.report(isShut, false);
  });
  if (!register(window.getNativeWindowHandle().readBigUInt64LE(), LID_SWITCH, 0))
    throw new Error('Windows refused to announce the lid');
  return { setArmed: noop, close: () => window.destroy() };
}
