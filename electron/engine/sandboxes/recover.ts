import { AGENTS } from '../../../shared/model/agents';
import { costOf, isOverBudget, meterAfter } from '../../../shared/model/cost';
import { LidhopError } from '../../../shared/model/errors';
import { CARRY_ON, type Spec } from '../../../shared/model/spec';
import { sessionStatuses } from '../../../shared/model/sessions';
import { asLost, type WardenState } from '../../../shared/model/warden-state';
import { requireCapacity } from '../../../shared/rules/host-capacity';
import type { SandboxView } from '../../../shared/view/views';
import { SESSION_PREFIX } from '../../agents/definition';
import { readCheckpoint } from '../../checkpoint/checkpoint';
import type { SandboxHandle } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { findHost } from '../../store/hosts';
import { requireKeys } from '../../store/keys';
import { readRecord, recordEvent } from '../../store/records';
import { storeOf, withRepoLock } from '../../store/repos';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { hostTerms, preflight, requireEnforceable } from '../handoff/host-fit';
import type { ProgressReporter } from '../handoff/send-pack';
import { fillStandby } from '../handoff/standby';
import { variablesToRecover } from '../handoff/variables';
import { lastCheckpoint, lossWarning } from '../return/fetch';
import { likelyModel } from '../setup/key-proof';
import { refreshHost } from './list';
import { viewFor } from './view';

export interface RecoveryRequest {
  host?: string;
  prompt?: string;
}

/** The spec has the questions of the handoff, which may have been answered since. A `prompt` replaces the first session's. */
function withOpenQuestions(state: WardenState, prompt: string | undefined): Spec {
  const [first, ...others] = sessionStatuses(state).map(({ question }) => question ?? undefined);
  return {
    ...state.spec,
    question: prompt === undefined ? first : undefined,
    otherSessions: state.spec.otherSessions?.map((session, position) => ({ ...session, question: others[position] })),
  };
}

/** Continues a lost sandbox's sessions in a fresh one with the same name, from the last checkpoint that survived. */
export async function recoverSandbox(
  engine: Engine,
  sandbox: SandboxHandle,
  recovery: RecoveryRequest,
  reporter: ProgressReporter,
): Promise<SandboxView & { warnings: string[] }> {
  const { id, repo } = sandbox.record;
  if (!repo)
    throw new LidhopError('wrong_state', `${id} was handed off by another computer.`, 'Recover it from there.');
  return withRepoLock(engine.home, repo.root, async () => {
    await refreshHost(engine, sandbox.host);
    // A return may have held the lock until now.
    const record = (await readRecord(engine.home, id)) ?? sandbox.record;
    const old = (await readCachedState(engine.home, id))?.state;
    // A recovery that was itself cut short leaves a sandbox that never got the session.
    const neverStarted = old?.ownership.owner === 'laptop' && !old.returnedTo && !old.isOutdated;
    if (!old || record.phase !== 'away' || (old.state !== 'lost' && !neverStarted)) {
      throw new LidhopError(
        'wrong_state',
        record.phase === 'away' ? `${id} is not lost.` : `The work from ${id} is home already.`,
        'See `lidhop status`.',
      );
    }
    const spent = costOf(old.meter, old.spec.usdPerHour, old.updatedAt);
    if (isOverBudget(spent, old.spec.budgetUsd))
      throw new LidhopError(
        'budget_spent',
        `The budget of ${id} is spent.`,
        'Take its work with `lidhop back`, and hand off again.',
      );

    const host = await findHost(engine.home, recovery.host ?? record.host);
    const call = engine.hosts.to(host);
    const spec = { ...withOpenQuestions(old, recovery.prompt), ...hostTerms(host, old.spec.size) };
    const keys = await requireKeys(engine.home, spec);
    requireEnforceable(host, spec.network);
    const { freeMemory, freeDisk } = await preflight(engine, host, spec.agent, keys.key);
    for (const agent of AGENTS) if (keys.otherKeys[agent]) await preflight(engine, host, agent, keys.otherKeys[agent]);
    requireCapacity(freeMemory, freeDisk, 0);
    const last = await lastCheckpoint(engine, sandbox, old);
    const store = await storeOf(engine.home, repo);
    const checkpoint = await readCheckpoint(store, last.checkpoint);
    const { variables, unset } = await variablesToRecover(engine, record, repo.root, spec);
    // A new session that was lost before its first checkpoint has no conversation to resume.
    if (!Object.keys(checkpoint.manifest.files).some((name) => name.startsWith(SESSION_PREFIX))) spec.sessionId = null;

    reporter.progress(`Creating a fresh sandbox on ${host.name}`);
    await cacheState(engine.home, asLost(old));
    await sandbox
      .call('remove', { id })
      .catch(host.name === record.host ? undefined : logIgnored(`remove ${id} from its old host`));
    await call('create', { spec });
    const moved = await recordEvent(engine.home, record, { type: 'recovering', host: host.name });
    const { state: standby } = await fillStandby(
      engine,
      {
        call,
        spec,
        ...keys,
        model: likelyModel(spec.agent, old.rehearsal?.model),
        variables,
        meter: meterAfter(spent, old.meter.startedAt),
      },
      { store, checkpoint, cut: {} },
      reporter,
    );
    reporter.progress('Starting the agent');
    const state = await call('go', {
      id,
      epoch: standby.ownership.epoch,
      checkpoint: null,
      prompt: recovery.prompt ?? CARRY_ON,
      recovered: true,
    });
    await cacheState(engine.home, state);
    const warnings = [
      lossWarning(last, engine.clock.now()),
      ...(unset.length > 0
        ? [`These variables are not set here now, so the sandbox lacks them: ${unset.join(', ')}.`]
        : []),
    ];
    return { ...(await viewFor(engine, moved, { state, seenAt: engine.clock.now() })), warnings };
  });
}
