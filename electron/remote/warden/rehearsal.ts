import { createHash } from 'node:crypto';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { ReceivedCheckpoint, Rehearsed } from '../../../shared/protocol/calls';
import { formatDuration, MINUTE, SECOND } from '../../../shared/text/quantities';
import { rehearsalFault } from '../../agents/rehearsal';
import { ignore, withTimeout } from '../../system/async';
import { systemClock } from '../../system/clock';
import { readText } from '../../system/files';
import type { Exchange } from '../../wire/peer';
import { ownProgram } from '../paths';
import { baseOf, requireStandby } from './handover';
import { RehearsalModel } from './rehearsal-model';
import type { SandboxProcess } from './sandbox-process';
import type { Warden } from './warden';

/** A start-up hook or an MCP server may take a minute by itself. */
const REACH_MS = 90 * SECOND;
/** Copying a large session and tidying up come on top of the agent's own time. */
const LONGEST_MS = 5 * MINUTE;
/** The guard asks again at every edit. */
const FAILURE_HOLDS_MS = MINUTE;

async function fingerprintOf(warden: Warden, box: SandboxProcess, base: ReceivedCheckpoint): Promise<string> {
  const { spec, setup } = warden.state;
  const { agent, sessionId, folder, permissions, agentSettings, isolation, image, size, network } = spec;
  const [inside, variables] = await Promise.all([box.keeper('fingerprint', base), readText(warden.paths.variables)]);
  const terms = { agent, sessionId, folder, permissions, agentSettings, isolation, image, size, network };
  // The bundle is named by its contents.
  const parts = [terms, spec.setup, setup?.ok, setup?.key, variables, inside, ownProgram()];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

async function perform(
  warden: Warden,
  box: SandboxProcess,
  base: ReceivedCheckpoint,
  model: RehearsalModel,
): Promise<Rehearsed> {
  const title = AGENT_TITLES[warden.state.spec.agent];
  const failed = (why: string): LidhopError => new LidhopError('rehearsal_failed', `In a rehearsal, ${title} ${why}`);
  // eslint-disable-next-line require-yield -- the end of the input is the message
  async function* untilOver(): AsyncGenerator<Buffer> {
    await model.over;
  }
  const patience = setTimeout(() => model.end(), REACH_MS);
  warden.rehearsalModel = model;
  try {
    const running = box.keeper('rehearse', base, { input: untilOver() });
    const rehearsed = await withTimeout(running, LONGEST_MS, () => failed('did not end.'));
    if (model.wasCancelled) throw new LidhopError('busy', 'The rehearsal was cut short.', 'Try again.');
    if (model.askedFor === undefined && rehearsed.lastWords === null)
      throw failed(`did not call the model within ${formatDuration(REACH_MS)}. A hook or an MCP server may hang.`);
    if (model.askedFor === undefined) throw failed(`ended before it called the model: ${rehearsed.lastWords ?? ''}`);
    const fault = rehearsalFault(model.results, rehearsed.skipsApprovals);
    if (fault) throw fault;
    return rehearsed;
  } finally {
    clearTimeout(patience);
    model.end();
    warden.rehearsalModel = undefined;
  }
}

/** Learns whether the agent would work here, unless that is known. Runs as one of the warden's steps. */
export async function rehearse(warden: Warden, { write, signal }: Exchange): Promise<void> {
  const [box, base] = [requireStandby(warden), baseOf(warden)];
  if (!base) throw new LidhopError('wrong_state', 'The sandbox has no checkpoint to rehearse on.');
  const fingerprint = await fingerprintOf(warden, box, base);
  if (warden.state.rehearsal?.fingerprint === fingerprint) return;
  const earlier = warden.failedRehearsal;
  if (earlier?.fingerprint === fingerprint && Date.now() - earlier.at < FAILURE_HOLDS_MS) throw earlier.error;

  warden.record.update({ rehearsal: undefined });
  write('\n').catch(ignore);
  const model = new RehearsalModel(warden.state.spec.agent, systemClock);
  signal.addEventListener('abort', () => model.cancel());
  try {
    const { warnings } = await perform(warden, box, base, model);
    const rehearsal = { fingerprint, at: Date.now(), model: model.askedFor || undefined, warnings };
    warden.record.update({ rehearsal });
    warden.mark('Rehearsed.');
  } catch (error) {
    if (error instanceof LidhopError && error.code === 'rehearsal_failed')
      warden.failedRehearsal = { fingerprint, at: Date.now(), error };
    throw error;
  } finally {
    warden.activeAt = Date.now();
  }
}
