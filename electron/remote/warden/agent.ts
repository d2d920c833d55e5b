// Starting and ending the runs of the sessions' agents.
import { LidhopError } from '../../../shared/model/errors';
import type { Instruction } from '../../../shared/protocol/keeper-calls';
import { type AgentOutcome, allSessions, memoryOf, statusOf } from '../../../shared/rules/warden/status';
import { SECOND } from '../../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { finishesWithin } from '../../system/async';
import { briefing } from './briefing';
import { requireSandbox } from './preconditions';
import type { LockedWarden, Warden } from './warden';

const END_MS = 15 * SECOND;

/** Ends a session's agent cleanly, or calls off its next start. `outcome` is reported if that cuts a turn off. */
export async function endAgent(warden: Warden, session: number, outcome: AgentOutcome): Promise<void> {
  const { sandbox, clock } = warden;
  const run = warden.runOf(session);
  warden.apply({ type: 'agentEnding', session, outcome });
  if (run && sandbox) {
    // A keeper that doesn't answer must not keep its agent alive.
    if (!(await finishesWithin(sandbox.keeper('endAgent', { run: run.number }), END_MS, clock))) await sandbox.kill();
    await finishesWithin(Promise.race([warden.store.untilRun(session, run.number), sandbox.ended]), END_MS, clock);
  }
  // A caller without the lock may find that another run has begun by now.
  if ((warden.runOf(session) ?? run)?.number === run?.number) warden.apply({ type: 'agentEnded', session });
}

export async function endAgents(warden: Warden, outcome: AgentOutcome): Promise<void> {
  await Promise.all(allSessions(warden).map((session) => endAgent(warden, session, outcome)));
}

interface Start {
  /** With none, the agent only shows its own UI. */
  instruction: Instruction | null;
  /** Why its last turn ended early, if it did. */
  explanation?: string;
}

/** Returns once the agent was seen on the right session. */
export async function startRun(warden: LockedWarden, session: number, start: Start): Promise<void> {
  const { instruction, explanation } = start;
  const { keeper, layout } = requireSandbox(warden);
  const outOfMemoryKills = await warden.environment.outOfMemoryKills();
  warden.apply({ type: 'agentStarting', session, hasInstruction: instruction !== null, outOfMemoryKills });
  try {
    const { sessionId } = await keeper('startAgent', {
      session,
      run: memoryOf(warden, session).latestRun?.number ?? 0,
      placeholderKey: warden.placeholderKeyOf(session),
      instruction,
      briefing: briefing(warden.state, session, { layout, now: warden.clock.now(), explanation }),
      showsUi: instruction === null,
    });
    if (!AGENT_DEFINITIONS[statusOf(warden, session).agent].isSessionId(sessionId))
      throw new LidhopError('protocol', 'The sandbox named a session that its agent can’t have made.');
    warden.apply({ type: 'agentStarted', session, sessionId });
  } catch (error) {
    warden.apply({ type: 'agentDidNotStart', session });
    throw error;
  }
}
