import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/model/errors';
import type { SleepTrouble } from '../../shared/rules/protection';
import { ignore } from '../system/async';
import type { PowerAdapter, PowerListener } from './listener';
import type { MessageWindow } from './windows';

export interface Power extends PowerAdapter {
  /** Why this system's own events can't be had, in which case only the lease moves a session. */
  failure: Promise<string | null>;
  trouble(): SleepTrouble;
}

/** logind answers a request for a lock well within this. */
const REFUSAL_MS = 500;

async function openAdapter(listener: PowerListener, makeWindow?: () => MessageWindow): Promise<PowerAdapter> {
  if (process.platform === 'linux') return (await import('./linux')).watchLinux(listener);
  if (process.platform === 'darwin') return (await import('./macos')).watchMacos(listener);
  if (process.platform === 'win32' && makeWindow)
    return (await import('./windows')).watchWindows(listener, makeWindow());
  throw new Error('on this system only the app hears of them');
}

/** `onChange` is called when `trouble` has changed. */
export function watchPower(
  listener: PowerListener,
  makeWindow?: () => MessageWindow,
  onChange: () => void = ignore,
): Power {
  let events: SleepTrouble = { kind: 'unknown', why: '' };
  let delay: SleepTrouble = null;
  const onDelayRefused = (why: string | null): void => {
    if (why === (delay?.why ?? null)) return;
    delay = why === null ? null : { kind: 'no delay', why };
    onChange();
  };
  const opening = openAdapter({ ...listener, onDelayRefused }, makeWindow);
  const use = (work: (adapter: PowerAdapter) => void): void => void opening.then(work).catch(() => undefined);
  const failure = opening.then(() => null, messageOf);
  void failure.then((why) => {
    events = why === null ? null : { kind: 'no events', why };
    onChange();
  });
  return {
    failure,
    trouble: () => events ?? delay,
    setArmed: (isArmed) => use((adapter) => adapter.setArmed(isArmed)),
    close: () => use((adapter) => adapter.close()),
  };
}

/** What a guard would meet on this system. */
export async function trySleepEvents(): Promise<SleepTrouble> {
  // There only the app hears of sleep, so a command's failure to says nothing.
  if (process.platform === 'win32') return null;
  const power = watchPower({ sleep: () => Promise.resolve(), wake: ignore });
  if ((await power.failure) === null) await sleep(REFUSAL_MS);
  power.close();
  return power.trouble();
}
