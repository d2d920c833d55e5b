// Starting and ending the agent, and giving it instructions.
import { LidhopError, reportOf } from '../../../shared/model/errors';
import { CARRY_ON } from '../../../shared/model/spec';
import type { AgentOutcome, RunStatus } from '../../../shared/rules/warden/status';
import { SECOND } from '../../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { finishesWithin } from '../../system/async';
import type { SandboxProcess } from './sandbox-process';
import { type LockedWarden, Warden } from './warden';

const FIRST_REQUEST_MS = 20 * SECOND;
/** A refused key is answered at once; a real answer may take a while to begin. */
const REFUSAL_MS = 2.5 * SECOND;
/** Codex tries a refused request five more times before it gives up. */
const GIVE_UP_MS = 20 * SECOND;
const END_MS = 15 * SECOND;

/** Ends the agent cleanly, or calls off its next start. */
export async function endAgent(warden: Warden, outcome: AgentOutcome): Promise<void> {
  const { run, sandbox } = warden;
  warden.apply({ type: 'agentEnding', outcome });
  if (!run || !sandbox) return;
  // A keeper that doesn't answer must not keep its agent alive.
  if (!(await finishesWithin(sandbox.keeper('endAgent', {}), END_MS, warden.clock))) await sandbox.kill();
  await Promise.race([warden.store.untilRun(run.number), sandbox.ended]);
}

function requireSandbox({ sandbox }: Warden): SandboxProcess {
  if (!sandbox) throw new LidhopError('sandbox_failed', 'The sandbox is not running.');
  return sandbox;
}

/** Only the holder of the lock starts a run, so the latest is the one that the caller has just begun. */
function ownRun({ memory }: LockedWarden): RunStatus {
  if (!memory.latestRun) throw new LidhopError('internal', 'No agent has been started.');
  return memory.latestRun;
}

async function confirmStart(warden: LockedWarden, sandbox: SandboxProcess): Promise<void> {
  const { number } = ownRun(warden);
  const waitFor = (isMet: (run: RunStatus) => boolean, limitMs: number): Promise<boolean> =>
    finishesWithin(Promise.race([warden.store.untilRun(number, isMet), sandbox.ended]), limitMs, warden.clock);
  await waitFor((run) => run.hasAskedModel, FIRST_REQUEST_MS);
  await waitFor((run) => run.hasModelAnswered || run.fault !== undefined, REFUSAL_MS);
  if (ownRun(warden).fault?.isPassing === false) await waitFor((run) => run.hasModelAnswered, GIVE_UP_MS);

  const { isOver, hasModelAnswered, fault } = ownRun(warden);
  if (!isOver || hasModelAnswered || warden.memory.nextResume) return;
  const why = warden.state.detail ?? 'it gave no reason';
  throw fault?.error ?? new LidhopError('agent_did_not_start', `The agent stopped before its first step: ${why}`);
}

/** Starts the agent, and returns once it was seen on the right session and the model API has not refused it. */
export async function startAgent(warden: LockedWarden, prompt: string, briefing: string | null): Promise<void> {
  const sandbox = requireSandbox(warden);
  warden.apply({ type: 'agentStarting', prompt, outOfMemoryKills: await warden.environment.outOfMemoryKills() });
  await warden.log.add({ kind: 'prompt', text: prompt });
  try {
    const { sessionId } = await sandbox.keeper('startAgent', { prompt, briefing, run: ownRun(warden).number });
    if (!AGENT_DEFINITIONS[warden.state.spec.agent].isSessionId(sessionId))
      throw new LidhopError('protocol', 'The sandbox named a session that its agent can’t have made.');
    warden.apply({ type: 'agentStarted', sessionId });
  } catch (error) {
    warden.apply({ type: 'agentDidNotStart' });
    throw error;
  }
  await confirmStart(warden, sandbox);
}

export async function startTerminalUi(warden: LockedWarden, prompt: string | null): Promise<void> {
  warden.apply({ type: 'terminalUiStarting', outOfMemoryKills: await warden.environment.outOfMemoryKills() });
  try {
    await requireSandbox(warden).keeper('startInteractive', { prompt, run: ownRun(warden).number });
  } catch (error) {
    warden.apply({ type: 'agentDidNotStart' });
    throw error;
  }
  warden.apply({ type: 'terminalUiStarted', hasPrompt: Boolean(prompt) });
}

/** Gives the agent its queued instructions, if it is free for them. One that doesn't reach it stays in the queue. */
export async function startQueued(warden: LockedWarden, briefing: string | null = null): Promise<void> {
  const { run, state, memory } = warden;
  const [prompt] = state.queue;
  const isBusy = run?.isInteractive === false || memory.nextResume !== undefined;
  if (prompt === undefined || isBusy || state.state !== 'running' || warden.limitReached) return;
  warden.apply({ type: 'instructionTaken' });
  try {
    if (!run) return await startAgent(warden, prompt, briefing);
    await requireSandbox(warden).keeper('typePrompt', { prompt });
  } catch (error) {
    warden.apply({ type: 'instructionFailed', prompt, error });
    await warden.log.flushed();
    const { code, message, hint } = reportOf(error);
    const aboutInstruction = prompt === CARRY_ON ? '' : ' The instruction is kept, and `lidhop resume` tries it again.';
    throw new LidhopError(code, message, hint + aboutInstruction);
  }
  await startQueued(warden);
}
