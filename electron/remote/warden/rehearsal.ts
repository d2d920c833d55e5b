import { createHash } from 'node:crypto';
import type { SetupGap } from '../../../shared/model/agent-setup';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { movedSessions } from '../../../shared/model/spec';
import type { Rehearsal } from '../../../shared/model/warden-state';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import type { Rehearsed } from '../../../shared/protocol/keeper-calls';
import { statusOf } from '../../../shared/rules/warden/status';
import { plainLine } from '../../../shared/text/plain-text';
import { formatDuration, MINUTE, SECOND } from '../../../shared/text/quantities';
import { distinctItems } from '../../../shared/view/setup-text';
import { withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import type { Exchange } from '../../wire/peer';
import { ownProgram } from '../paths';
import { baseOf } from './handoff';
import { requireStandby } from './preconditions';
import { RehearsalModel } from './rehearsal-model';
import type { SandboxProcess } from './sandbox-process';
import type { LockedWarden, Warden } from './warden';

/** A start-up hook or an MCP server may take a minute by itself. */
const FIRST_CALL_MS = 90 * SECOND;
/** Copying a large session and tidying up come on top of the agent's own time. */
const LONGEST_MS = 5 * MINUTE;
/** The guard asks for a rehearsal at every edit, so a failure is remembered for this long. */
const FAILURE_HOLDS_MS = MINUTE;

async function fingerprintOf(warden: Warden, sandbox: SandboxProcess, base: ReceivedCheckpoint): Promise<string> {
  const { spec, setup } = warden.state;
  const { isolation, image, size, network, auth, platform } = spec;
  const sessions = movedSessions(spec).map((session) => ({ ...session, question: undefined }));
  const [inside, variables] = await Promise.all([
    sandbox.keeper('fingerprint', base),
    readText(warden.paths.variables),
  ]);
  const terms = { sessions, isolation, image, size, network, auth, platform };
  // The program's file is named by its contents, so a new release changes the fingerprint.
  const parts = [terms, spec.setup, setup?.ok, setup?.key, variables, inside, ownProgram()];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** The sandbox only says yes or no to each of the laptop's names. */
async function lookForPrograms(warden: Warden, { keeper }: SandboxProcess): Promise<void> {
  const { programs = [] } = warden.state.spec;
  const areThere = await keeper('findPrograms', { programs });
  warden.apply({ type: 'programsChecked', missing: programs.filter((_, position) => !areThere[position]) });
}

const asPlainText = (gap: SetupGap): SetupGap => ({
  ...gap,
  reason: plainLine(gap.reason),
  fix: gap.fix && plainLine(gap.fix),
});

async function perform(
  warden: Warden,
  sandbox: SandboxProcess,
  base: ReceivedCheckpoint,
  session: number,
  model: RehearsalModel,
): Promise<Rehearsed> {
  const { agent, sessionId } = statusOf(warden, session);
  const which = warden.state.spec.otherSessions?.length && sessionId ? ` (session ${sessionId})` : '';
  const title = AGENT_TITLES[agent] + which;
  const failed = (why: string): LidhopError => new LidhopError('rehearsal_failed', `In a rehearsal, ${title} ${why}`);
  // eslint-disable-next-line require-yield -- the end of the input is the message
  async function* untilOver(): AsyncGenerator<Buffer> {
    await model.ended;
  }
  const timer = warden.clock.after(FIRST_CALL_MS, () => model.end());
  try {
    const placeholderKey = warden.placeholderKeyOf(session);
    const running = sandbox.keeper('rehearse', { ...base, session, placeholderKey }, { input: untilOver() });
    const rehearsed = await withTimeout(running, LONGEST_MS, () => failed('did not end.'), warden.clock);
    if (model.wasCancelled) throw new LidhopError('busy', 'The rehearsal was cut short.', 'Try again.');
    if (model.requestedModel === undefined && rehearsed.lastWords === null)
      throw failed(`did not call the model within ${formatDuration(FIRST_CALL_MS)}. A hook or an MCP server may hang.`);
    if (model.requestedModel === undefined)
      throw failed(`ended before it called the model: ${rehearsed.lastWords ?? ''}`);
    const fault = model.fault(rehearsed.skipsApprovals);
    if (fault) throw fault;
    return rehearsed;
  } finally {
    timer.cancel();
  }
}

/** One after another, since each agent's start is timed, and a host may have few processors. */
async function performAll(
  warden: Warden,
  sandbox: SandboxProcess,
  base: ReceivedCheckpoint,
  signal: AbortSignal,
): Promise<Omit<Rehearsal, 'at' | 'fingerprint'>> {
  const { spec } = warden.state;
  const warnings = new Set<string>();
  const gaps: SetupGap[] = [];
  const models: Rehearsal['otherModels'] = {};
  for (const [session, { agent }] of movedSessions(spec).entries()) {
    signal.throwIfAborted();
    const model = new RehearsalModel(agent, warden.clock);
    signal.addEventListener('abort', () => model.cancel());
    const rehearsed = await warden.rehearsals.during(session, model, () =>
      perform(warden, sandbox, base, session, model),
    );
    for (const warning of rehearsed.warnings) warnings.add(warning);
    gaps.push(...(rehearsed.gaps ?? []).map(asPlainText));
    if (model.requestedModel) models[agent] ??= model.requestedModel;
  }
  const { [spec.agent]: model, ...otherModels } = models;
  return { model, otherModels, warnings: [...warnings], gaps: distinctItems(gaps) };
}

/** Learns whether every session's agent would work here, unless that is known. */
export async function rehearse(warden: LockedWarden, { write, signal }: Exchange): Promise<void> {
  const sandbox = requireStandby(warden);
  const base = baseOf(warden);
  if (!base) throw new LidhopError('wrong_state', 'The sandbox has no checkpoint to rehearse on.');
  const [fingerprint] = await Promise.all([fingerprintOf(warden, sandbox, base), lookForPrograms(warden, sandbox)]);
  if (warden.state.rehearsal?.fingerprint === fingerprint) return;
  const earlier = warden.memory.failedRehearsal;
  if (earlier?.fingerprint === fingerprint && warden.clock.now() - earlier.at < FAILURE_HOLDS_MS) throw earlier.error;

  warden.apply({ type: 'rehearsalStarted' });
  write('\n').catch(logIgnored('tell the laptop that the rehearsal has begun'));
  try {
    const result = await performAll(warden, sandbox, base, signal);
    warden.apply({ type: 'rehearsalPassed', result: { ...result, fingerprint } });
  } catch (error) {
    if (error instanceof LidhopError && error.code === 'rehearsal_failed')
      warden.apply({ type: 'rehearsalFailed', fingerprint, error });
    throw error;
  } finally {
    warden.apply({ type: 'wasActive' });
  }
}
