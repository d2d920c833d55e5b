import { messageOf } from '../../shared/errors';
import type { PowerAdapter, PowerListener } from './listener';
import type { MessageWindow } from './windows';

export interface Power extends PowerAdapter {
  /** Why this system's own events can't be had, in which case only the lease moves a session. */
  failure: Promise<string | null>;
}

async function openAdapter(listener: PowerListener, makeWindow?: () => MessageWindow): Promise<PowerAdapter> {
  if (process.platform === 'linux') return (await import('./linux')).watchLinux(listener);
  if (process.platform === 'darwin') return (await import('./macos')).watchMacos(listener);
  if (process.platform === 'win32' && makeWindow)
    return (await import('./windows')).watchWindows(listener, makeWindow());
  throw new Error('on this system only the app hears of them');
}

export function watchPower(listener: PowerListener, makeWindow?: () => MessageWindow): Power {
  const opening = openAdapter(listener, makeWindow);
  const use = (work: (adapter: PowerAdapter) => void): void => void opening.then(work).catch(() => undefined);
  return {
    failure: opening.then(() => null, messageOf),
    setArmed: (isArmed) => use((adapter) => adapter.setArmed(isArmed)),
    close: () => use((adapter) => adapter.close()),
  };
}
