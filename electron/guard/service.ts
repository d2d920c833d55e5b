import { LidhopError } from '../../shared/model/errors';
import { listSome, SECOND } from '../../shared/text/quantities';
import type { GuardStatus } from '../engine/auto/guard-client';
import { refreshFence } from '../engine/auto/on-off';
import { connectionLender } from '../engine/auto/shared-connection';
import type { Engine } from '../engine/engine';
import type { Power } from '../power/watch';
import type { MessageWindow } from '../power/windows';
import { readConsents } from '../store/consents';
import { log } from '../store/log';
import { Guard } from './guard';
import { type GuardMachine, thisMachine } from './machine';
import type { GuardOptions } from './options';

/** A stand-in gets a watchdog only after running this long, so that one that crashes on start is not restarted forever. */
const STAND_IN_TRIAL_MS = 10 * SECOND;

/** What only the Electron app can add to the system's own power events. */
export interface AppPowers {
  hasOtherDisplay?: () => boolean;
  makeWindow?: () => MessageWindow;
}

export interface ServiceOptions extends Pick<GuardOptions, 'leaseMs' | 'onChange' | 'onNotice' | 'onWake'>, AppPowers {
  /** Giving this makes the guard a stand-in. It is called when another guard wants to start. */
  onAskedToMakeWay?: () => void;
}

export interface RunningGuard {
  guard: Guard;
  power: Power;
  status(): GuardStatus;
  /** Returns the repos whose standbys could not be disarmed. */
  close(): Promise<string[]>;
}

/** The error for the repos that `RunningGuard.close` returns. */
export function stillArmed(repos: string[]): LidhopError {
  const hint =
    'Its sandbox takes over when the lease runs out, and the agent here is held. To go on here, run `lidhop keep`.';
  return new LidhopError('host_unreachable', `The standby of ${listSome(repos)} could not be disarmed.`, hint);
}

/** Starts the guard, with its power events, its control socket and its watchdog. */
export async function startGuard(
  engine: Engine,
  options: ServiceOptions,
  machine: GuardMachine = thisMachine,
): Promise<RunningGuard> {
  const { home, clock } = engine;
  const isStandIn = options.onAskedToMakeWay !== undefined;
  const socket = await machine.openControlSocket(home, isStandIn);
  // Lidhop's program may have been moved or upgraded.
  if ((await readConsents(home)).length > 0) await refreshFence(engine);
  const guard: Guard = new Guard(engine, {
    ...options,
    fileWatchers: machine.fileWatchers,
    sleepTrouble: () => power.trouble(),
    isInDarkWake: () => power.isInDarkWake(),
    onChange() {
      power.setArmed(guard.isArmed);
      options.onChange();
    },
  });
  const power = machine.watchPower(
    { sleep: (event) => guard.sleep(event), wake: () => guard.wake(), hasOtherDisplay: options.hasOtherDisplay },
    options.makeWindow,
    () => options.onChange(),
  );

  let stopWatchdog: (() => void) | undefined;
  const watchdogStart = clock.after(isStandIn ? STAND_IN_TRIAL_MS : 0, () => {
    const onFailure = (error: Error): void => log(home, `guard: its watchdog failed: ${error.message}`);
    stopWatchdog = machine.startWatchdog(options.leaseMs, onFailure);
  });

  const status = (): GuardStatus => ({ protections: guard.protections(), sleepTrouble: power.trouble(), isStandIn });
  socket.serve(
    {
      status: () => guard.refresh().then(status),
      protections: () => guard.refresh().then(() => guard.protections()),
      makeWay: () => Promise.resolve(options.onAskedToMakeWay?.()),
    },
    // A stand-in ends as soon as no standby is left, which would cut a handoff off.
    isStandIn ? undefined : connectionLender(engine),
  );
  return {
    guard,
    power,
    status,
    close: () =>
      guard.close().finally(() => {
        watchdogStart.cancel();
        stopWatchdog?.();
        power.close();
        socket.close();
      }),
  };
}
