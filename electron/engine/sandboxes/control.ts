import { hasCode, LidhopError } from '../../../shared/model/errors';
import { describeLeftovers } from '../../../shared/model/leftovers';
import { type NetworkPolicy, normalPolicy } from '../../../shared/model/network-policy';
import { TERM_PARSERS } from '../../../shared/model/terms';
import { leftInSandbox, type WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import type { SandboxView } from '../../../shared/view/views';
import type { SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import { requireKey } from '../../store/keys';
import { forgetRecord } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import type { Engine } from '../engine';
import { reopenSession } from '../ownership/settle';
import { viewFor } from './view';
import { pullQuietly } from './watch';

async function report(engine: Engine, found: SandboxHandle, change: Promise<WardenState>): Promise<SandboxView> {
  const state = await cacheState(engine.home, await change);
  await pullQuietly(engine, found, state);
  return viewFor(engine, found.record, { state, seenAt: Date.now() });
}

/** For a command that is about to change the sandbox, and must not act on a stopped VM's last known state. */
const stateOf = ({ call, record }: SandboxHandle): Promise<WardenState> =>
  call('status', { id: record.id }, { mayWake: true });

export const stopSandbox = (engine: Engine, found: SandboxHandle): Promise<SandboxView> =>
  report(engine, found, found.call('stop', { id: found.record.id }));

export const pauseSandbox = (engine: Engine, found: SandboxHandle): Promise<SandboxView> =>
  report(engine, found, found.call('pause', { id: found.record.id }));

export async function resumeSandbox(engine: Engine, found: SandboxHandle): Promise<SandboxView> {
  const { state, spec } = await stateOf(found);
  const key = state === 'paused' ? null : await requireKey(engine.home, spec.agent);
  return report(engine, found, found.call('resume', { id: spec.id, key }));
}

export async function sendPrompt(engine: Engine, found: SandboxHandle, prompt: string): Promise<SandboxView> {
  const { spec } = await stateOf(found);
  return report(
    engine,
    found,
    found.call('send', { id: spec.id, prompt, key: await requireKey(engine.home, spec.agent) }),
  );
}

export function extendSandbox(
  engine: Engine,
  found: SandboxHandle,
  { by, budget }: { by?: string; budget?: string },
): Promise<SandboxView> {
  const change = {
    byMs: by === undefined ? by : TERM_PARSERS.deadline(by),
    budgetUsd: budget === undefined ? budget : TERM_PARSERS.budget(budget),
  };
  return report(engine, found, found.call('extend', { id: found.record.id, ...change }));
}

export interface NetworkChange {
  mode?: NetworkPolicy['mode'];
  allow: string[];
  remove: string[];
}

export async function changeNetwork(
  engine: Engine,
  found: SandboxHandle,
  { mode, allow, remove }: NetworkChange,
): Promise<SandboxView> {
  const { id, network: current } = (await stateOf(found)).spec;
  const unknown = remove.find((rule) => !current.allow.includes(rule));
  if (unknown) throw new LidhopError('usage', `${unknown} is not among the allowed hosts.`, 'See `lidhop status`.');
  const kept = mode === 'none' ? [] : current.allow.filter((rule) => !remove.includes(rule));
  const network = normalPolicy({
    mode: mode ?? (current.mode === 'none' && allow.length > 0 ? 'allowlist' : current.mode),
    allow: [...kept, ...allow],
  });
  return report(engine, found, found.call('setNetwork', { id, network }));
}

export async function requireWorkHome(found: SandboxHandle): Promise<void> {
  const { record, call } = found;
  const state = await call('status', { id: record.id })
    // A standby may have taken over before its VM stopped.
    .then((seen) => (seen.isOutdated && seen.ownership.owner === 'laptop' ? stateOf(found) : seen))
    .catch((error: unknown) => {
      if (!hasCode(error, 'sandbox_lost')) throw error;
    });
  const isAwayFromHere = record.repo !== null && isAway(record) && record.phase !== 'preparing' && !state?.returnedTo;
  // A lost sandbox is never told that its last checkpoint went home.
  const isStillOwned = state?.ownership.owner === 'sandbox' && (state.state !== 'lost' || isAway(record));
  if (isStillOwned || isAwayFromHere) {
    throw new LidhopError('work_not_home', `The work in ${record.id} has not come home.`);
  }
  const left = state ? leftInSandbox(state, record.result?.checkpoint) : [];
  if (left.length > 0) {
    const message = `Some of the work in ${record.id} has not come home. ${describeLeftovers(record.id, left).join(' ')}`;
    throw new LidhopError('work_not_home', message, 'Once you have what you need, add --force.');
  }
  if (record.phase === 'fetched') {
    throw new LidhopError(
      'work_not_home',
      `The work from ${record.id} was fetched but not applied.`,
      `Apply it with \`lidhop back ${record.id} --merge\`, or add --force; its branch stays.`,
    );
  }
}

/** Removes the sandbox from its host. With `force`, its work is given up, and the session here is free again. */
export async function removeSandbox(engine: Engine, found: SandboxHandle, force: boolean): Promise<void> {
  const { id, repo } = found.record;
  const remove = async (): Promise<void> => {
    if (!force) await requireWorkHome(found);
    await found.call('remove', { id }).catch((error: unknown) => {
      if (!hasCode(error, 'host_unreachable')) throw error;
      throw new LidhopError(
        'host_unreachable',
        (error as Error).message,
        `If it is gone for good, run \`lidhop host rm ${found.host.name} --force\`.`,
      );
    });
    if (isAway(found.record)) await reopenSession(engine, found.record);
    await forgetRecord(engine.home, id);
  };
  await (repo ? withRepoLock(engine.home, repo.root, remove) : remove());
}
