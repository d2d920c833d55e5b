import { type AgentExit, KEEPER_REPORTS } from '../../../shared/protocol/keeper-calls';
import type { AgentOutcome, RunStatus } from '../../../shared/rules/warden/status';
import { logDebug, logIgnored } from '../../system/debug-log';
import { dispatchTo } from '../../wire/calls';
import type { Dispatch } from '../../wire/peer';
import { startQueued } from './agent';
import { takeCheckpoint } from './checkpoints';
import { type LockedWarden, Warden } from './warden';

/** The exit code of a process that got SIGKILL. */
const KILLED = 137;

export async function wasOutOfMemory({ environment }: Warden, run: RunStatus): Promise<boolean> {
  return (await environment.outOfMemoryKills()) > run.outOfMemoryKillsBefore;
}

async function startNextInstruction(warden: LockedWarden, outcome: AgentOutcome): Promise<void> {
  // A failure is in the state and the sandbox's log by now.
  await startQueued(warden).catch(logIgnored('start the next instruction'));
  warden.apply({ type: 'queueTried', outcome });
}

async function onExit(warden: Warden, exit: AgentExit): Promise<void> {
  const { run } = warden;
  if (run?.number !== exit.run) return;
  // Whoever interrupts the agent takes a checkpoint next. Any other exit is reported only once its work is safe.
  const wasInterrupted = exit.state !== 'done' && run.forcedOutcome?.agentState === 'interrupted';
  if (wasInterrupted) warden.apply({ type: 'filesMayHaveChanged' });
  else await takeCheckpoint(warden);

  const isOutOfMemory = exit.hasCrashed && exit.exitCode === KILLED && (await wasOutOfMemory(warden, run));
  if (warden.run?.number !== exit.run) return;
  warden.apply({ type: 'agentExited', exit, wasOutOfMemory: isOutOfMemory });
  const postponed = warden.memory.latestRun?.postponedOutcome;
  if (postponed) void warden.withLock((locked) => startNextInstruction(locked, postponed));
}

/** Handles what the keeper tells the warden. */
export function keeperReportsTo(warden: Warden): Dispatch {
  return dispatchTo(KEEPER_REPORTS, {
    event(event) {
      warden.apply({ type: 'agentReported', ...event });
      return warden.log.add(event);
    },
    async activity({ run, activity }) {
      // First, so that whoever sees the agent done can count on its work being safe.
      if (activity !== 'working') await takeCheckpoint(warden);
      warden.apply({ type: 'agentActivityChanged', run, activity });
    },
    exited: (exit) => onExit(warden, exit),
    debug: ({ line }) => Promise.resolve(logDebug(`In the sandbox: ${line}`)),
  });
}
