import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/model/errors';
import type { SleepTrouble } from '../../shared/rules/protection';
import { noop } from '../system/async';
import { logIgnored } from '../system/debug-log';
import type { PowerAdapter, PowerListener } from './listener';
import type { MessageWindow } from './windows';

export interface Power extends Required<PowerAdapter> {
  /** Why the system's power events are unavailable, if they are. Only the lease then moves a session. */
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
  throw new Error('on this system only the app gets them');
}

/** `onChange` is called when `trouble` has changed. */
export function watchPower(
  listener: PowerListener,
  makeWindow?: () => MessageWindow,
  onChange: () => void = noop,
): Power {
  let eventTrouble: SleepTrouble = { kind: 'unknown', why: '' };
  let delayTrouble: SleepTrouble = null;
  const onDelayRefused = (why: string | null): void => {
    if (why === (delayTrouble?.why ?? null)) return;
    delayTrouble = why === null ? null : { kind: 'no delay', why };
    onChange();
  };
  const opening = openAdapter({ ...listener, onDelayRefused }, makeWindow);
  let opened: PowerAdapter | undefined;
  const withAdapter = (work: (adapter: PowerAdapter) => void): void => {
    // A failure to open the adapter is reported as `failure`.
    void opening.then(work, noop).catch(logIgnored('change what is watched of the lid'));
  };
  withAdapter((adapter) => {
    opened = adapter;
  });
  const failure = opening.then(() => null, messageOf);
  void failure.then((why) => {
    eventTrouble = why === null ? null : { kind: 'no events', why };
    onChange();
  });
  return {
    failure,
    trouble: () => eventTrouble ?? delayTrouble,
    setArmed: (isArmed) => withAdapter((adapter) => adapter.setArmed(isArmed)),
    isInDarkWake: () => opened?.isInDarkWake?.() ?? false,
    close: () => withAdapter((adapter) => adapter.close()),
  };
}

/** Finds out what trouble with sleep events a guard would have on this system. */
export async function trySleepEvents(): Promise<SleepTrouble> {
  // On Windows only the app gets sleep events, so a command can't test them.
  if (process.platform === 'win32') return null;
  const power = watchPower({ sleep: () => Promise.resolve(), wake: noop });
  if ((await power.failure) === null) await sleep(REFUSAL_MS);
  power.close();
  return power.trouble();
}
