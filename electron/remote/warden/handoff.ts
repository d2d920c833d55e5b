// How a repo and its session arrive in a sandbox.
import { rm } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Meter } from '../../../shared/model/cost';
import { keysByAgent, type SentKeys } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { CARRY_ON, launchTermsOf, type MovedSession, type Spec } from '../../../shared/model/spec';
import type { ArrivingCheckpoint, ReceivedCheckpoint } from '../../../shared/protocol/calls';
import { adviceOnDenials } from '../../../shared/rules/setup-denials';
import type { TakeoverCause } from '../../../shared/model/timeline';
import { isAutomatic } from '../../../shared/rules/warden/handoff-rules';
import { allSessions, isGuarded, statusOf } from '../../../shared/rules/warden/status';
import { logIgnored } from '../../system/debug-log';
import { writeJson } from '../../system/files';
import type { Bytes } from '../../system/run';
import { type CallOptions, type Exchange, relay } from '../../wire/peer';
import { addCachedPacks } from './cached-packs';
import { deliver, forEachSession, newInstruction } from './delivery';
import { requireKeysForAll, requireStandby } from './preconditions';
import type { SandboxProcess } from './sandbox-process';
import { readVariables, startProcesses, stopProcesses, withKeeper } from './start-stop';
import { type LockedWarden, Warden } from './warden';

interface Preparation extends SentKeys {
  spec: Spec;
  variables: Record<string, string>;
  meter: Meter;
  adopts?: boolean;
}

/** Whether the guard's standby runs as `spec` would have started it, and is not in the middle of its set-up. */
async function canAdopt(warden: Warden, spec: Spec, variables: Record<string, string>): Promise<boolean> {
  const { state, sandbox } = warden;
  const isSettled = state.base !== null && (state.spec.setup === null || state.setup !== null) && !state.failedTakeover;
  if (!sandbox || !isGuarded(state) || state.state !== 'standby' || !isSettled) return false;
  return (
    isDeepStrictEqual(launchTermsOf(state.spec), launchTermsOf(spec)) &&
    isDeepStrictEqual(await readVariables(warden), variables)
  );
}

export async function prepare(
  warden: LockedWarden,
  { spec, variables, meter, adopts, ...sent }: Preparation,
): Promise<void> {
  if (warden.state.ownership.owner === 'sandbox')
    throw new LidhopError('already_handed_off', `${spec.id} still holds a session.`);
  const keys = requireKeysForAll(spec, keysByAgent(spec.agent, sent));
  if (adopts && (await canAdopt(warden, spec, variables))) {
    warden.apply({ type: 'standbyAdopted', spec, meter, keys });
    await requireStandby(warden).keeper('describe', { spec });
    return;
  }
  await stopProcesses(warden);
  await rm(warden.paths.checkpoints, { recursive: true, force: true });
  await warden.log.clear();
  await writeJson(warden.paths.variables, variables);
  warden.apply({ type: 'prepared', spec, meter });
  await startProcesses(warden);
  warden.apply({ type: 'standbyReady', keys });
  // This runs while the repo is on its way.
  warden.processes.startAgentCheck();
}

export function baseOf({ state: { base, cut } }: Warden): ReceivedCheckpoint | null {
  return base === null ? null : { checkpoint: base, cut };
}

export async function fill(
  warden: LockedWarden,
  epoch: number,
  arriving: ArrivingCheckpoint,
  input: Bytes,
  cancelled?: AbortSignal,
): Promise<void> {
  const sandbox = requireStandby(warden, epoch);
  await applyCheckpoint(warden, sandbox, await receive(warden, sandbox, arriving, { input, signal: cancelled }));
}

/** Has the sandbox store and verify a checkpoint. Its files change only with `applyCheckpoint`. */
export async function receive(
  warden: Warden,
  sandbox: SandboxProcess,
  { packs, held, ...next }: ArrivingCheckpoint,
  options: CallOptions,
): Promise<ReceivedCheckpoint> {
  const signal = warden.upload.begin(options.signal);
  await addCachedPacks(warden, sandbox, packs, signal);
  await sandbox.keeper('receive', { next, previous: baseOf(warden), held }, { ...options, signal });
  return next;
}

/** A standby's repo gets the history with its next checkpoint. A repo that an agent is working in gets it now. */
export function receiveHistory(
  warden: Warden,
  checkpoint: string,
  packs: string[] | undefined,
  { input, signal }: Exchange,
): Promise<void> {
  const { cut } = warden.state;
  return withKeeper(warden, async (sandbox) => {
    const { keeper } = sandbox;
    await addCachedPacks(warden, sandbox, packs, signal);
    await keeper('receive', { next: { checkpoint, cut: {} }, previous: { checkpoint, cut } }, { input });
    await warden.withLock(async () => {
      if (warden.state.ownership.owner !== 'sandbox' || warden.state.base !== checkpoint) return;
      await keeper('deepen', { checkpoint, cut });
      warden.apply({ type: 'historyArrived' });
    });
  });
}

/** Writes a checkpoint that has arrived to the sandbox's files. */
export async function applyCheckpoint(
  warden: LockedWarden,
  sandbox: SandboxProcess,
  next: ReceivedCheckpoint,
): Promise<void> {
  await Promise.all([sandbox.keeper('fill', { next, previous: baseOf(warden) }), warden.processes.requireAgentRuns()]);
  warden.apply({ type: 'checkpointApplied', ...next });
  await warden.store.save();
}

/** Runs without the lock, so that a slow set-up command can't hold up a takeover. */
export async function setUp(
  warden: Warden,
  script: string,
  key: string | undefined,
  exchange: Exchange,
): Promise<void> {
  const sandbox = requireStandby(warden);
  warden.apply({ type: 'setupStarted' });
  const deniedBefore = new Set(warden.state.denied.map((denial) => JSON.stringify(denial)));
  const { ok, output } = await sandbox.keeper('setUp', { script }, relay(exchange));
  // A command that was cut off with its link says nothing about the repo.
  exchange.signal.throwIfAborted();
  const denied = warden.state.denied.filter((denial) => !ok && !deniedBefore.has(JSON.stringify(denial)));
  const advice = adviceOnDenials(
    denied.map(({ host }) => host),
    warden.state.spec.network,
  );
  warden.apply({ type: 'setupEnded', setup: { ok, output: advice ? `${output}\n${advice}` : output, key } });
  await warden.log.flushed();
}

interface Takeover {
  epoch: number;
  cause: TakeoverCause;
  /** For the first session, or in an automatic takeover for each. */
  prompt: string;
  /** Runs once the session is the sandbox's, before its agent starts. */
  beforeAgent?: () => Promise<void>;
}

/** A session that was waiting for an answer goes on waiting. The user's own prompt for it comes after the answer. */
function startSessions(warden: LockedWarden, prompt: string, cause: TakeoverCause): Promise<void> {
  return forEachSession(allSessions(warden), async (session) => {
    const instruction = newInstruction(session, session === 0 || isAutomatic(cause) ? prompt : CARRY_ON);
    if (statusOf(warden, session).question) {
      if (instruction.text !== CARRY_ON && !isAutomatic(cause))
        warden.apply({ type: 'instructionQueued', instruction });
      return;
    }
    await deliver(warden, instruction, { needsModel: true }).catch((error: unknown) => {
      // At once, since whatever the other agents do from now on is thrown away.
      warden.sandbox?.kill().catch(logIgnored('end the other agents'));
      throw error;
    });
  });
}

/** The sandbox takes the sessions. If an agent then doesn't start, they are all the laptop's again. */
export async function takeOver(warden: LockedWarden, { epoch, cause, prompt, beforeAgent }: Takeover): Promise<void> {
  requireStandby(warden, epoch);
  warden.apply({ type: 'tookOver', epoch, cause });
  try {
    await Promise.all([warden.store.save(), beforeAgent?.()]);
    await startSessions(warden, prompt, cause);
  } catch (error) {
    await stopProcesses(warden);
    warden.apply({ type: 'takeoverFailed', cause, error });
    await warden.store.report();
    throw error;
  }
}

/** The sessions as they are at "go": a question may have come or gone since `prepare`, and a session may stay behind. */
export async function settleSessions(
  warden: LockedWarden,
  epoch: number,
  { question, otherSessions }: Pick<Spec, 'question' | 'otherSessions'>,
): Promise<void> {
  const { keeper } = requireStandby(warden, epoch);
  const { spec } = warden.state;
  const isKnown = ({ agent, sessionId }: MovedSession): boolean =>
    spec.otherSessions?.some((other) => other.agent === agent && other.sessionId === sessionId) ?? false;
  if (otherSessions?.every(isKnown) === false)
    throw new LidhopError('protocol', 'The sandbox was not prepared for one of these sessions.');
  warden.apply({ type: 'standbyUpdated', session: { ...spec, question, otherSessions }, isOff: false });
  await keeper('describe', { spec: warden.state.spec });
}

export function goByCommand(warden: LockedWarden, takeover: Takeover): Promise<void> {
  requireStandby(warden, takeover.epoch);
  if (!warden.state.base) throw new LidhopError('stale_epoch', 'The sandbox has no checkpoint to start from.');
  return takeOver(warden, takeover);
}
