// What the keeper tells the warden. It may name any run, in any order and at any rate.
import { isOnPlan } from '../../../shared/model/payment';
import { type AgentActivity, type AgentExit, KEEPER_REPORTS } from '../../../shared/protocol/keeper-calls';
import { isNews } from '../../../shared/rules/warden/agent-rules';
import { type RunStatus, sessionOfRun, statusOf } from '../../../shared/rules/warden/status';
import { logDebug } from '../../system/debug-log';
import { dispatchTo } from '../../wire/calls';
import type { Dispatch } from '../../wire/peer';
import { takeCheckpoint } from './checkpoints';
import type { Warden } from './warden';

/** The exit code of a process that got SIGKILL. */
const KILLED = 137;

export async function wasOutOfMemory({ environment }: Warden, run: RunStatus): Promise<boolean> {
  return (await environment.outOfMemoryKills()) > run.outOfMemoryKillsBefore;
}

/** Whoever interrupts an agent takes a checkpoint next. Any other end is reported only once the work is safe. */
async function saveWork(warden: Warden, run: RunStatus): Promise<void> {
  if (run.forcedOutcome?.agentState === 'interrupted') warden.apply({ type: 'filesMayHaveChanged' });
  else await takeCheckpoint(warden);
}

async function onActivity(warden: Warden, session: number, run: RunStatus, activity: AgentActivity): Promise<void> {
  if (activity.state !== 'working' && isNews(run.activity, activity)) await saveWork(warden, run);
  warden.apply({ type: 'agentActivityChanged', session, activity });
}

async function onExit(warden: Warden, session: number, run: RunStatus, exit: AgentExit): Promise<void> {
  await saveWork(warden, run);
  const isOutOfMemory = exit.hasCrashed && exit.exitCode === KILLED && (await wasOutOfMemory(warden, run));
  warden.apply({ type: 'agentExited', session, exit, wasOutOfMemory: isOutOfMemory });
}

export function keeperReportsTo(warden: Warden): Dispatch {
  /** A session's reports are handled in their order, and answered once logged, so that a flood waits for the disk. */
  async function inTurn<Report extends { run: number }>(
    report: Report,
    handle: (warden: Warden, session: number, run: RunStatus, report: Report) => Promise<void>,
  ): Promise<void> {
    const session = sessionOfRun(warden, report.run);
    if (session === undefined) return;
    await warden.reportsOf(session).run(async () => {
      const run = warden.runOf(session);
      if (run?.number === report.run) await handle(warden, session, run, report);
    });
    await warden.log.flushed();
  }

  return dispatchTo(KEEPER_REPORTS, {
    async event({ run, ...event }) {
      const session = sessionOfRun(warden, run);
      if (session === undefined) return;
      // On a plan, the agent's steps are the only sign that the model answers.
      if (isOnPlan(warden.state.spec) && (event.kind === 'text' || event.kind === 'tool'))
        for (const type of ['modelAnswerBegan', 'modelAnswerEnded'] as const) warden.apply({ type, session });
      warden.apply({ type: 'agentReported', session, ...event });
      await warden.log.add({ ...event, sessionId: statusOf(warden, session).sessionId ?? undefined });
    },
    activity: (activity) => inTurn(activity, onActivity),
    exited: (exit) => inTurn(exit, onExit),
    debug: ({ line }) => Promise.resolve(logDebug(`In the sandbox: ${line}`)),
  });
}
