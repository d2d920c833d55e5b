import { hasCode, LidhopError } from '../../../shared/model/errors';
import { describeLeftovers } from '../../../shared/model/leftovers';
import { type NetworkPolicy, normalPolicy } from '../../../shared/model/network-policy';
import { leftInSandbox } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import type { SandboxView } from '../../../shared/view/views';
import type { SandboxHandle } from '../../hosts';
import { requireKeys } from '../../store/keys';
import { forgetRecord } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import type { Engine } from '../engine';
import { reopenSession } from '../ownership/settle';
import { freshState, viewAfter } from './change';

export const stopSandbox = (engine: Engine, sandbox: SandboxHandle): Promise<SandboxView> =>
  viewAfter(engine, sandbox, sandbox.call('stop', { id: sandbox.record.id }));

export const pauseSandbox = (engine: Engine, sandbox: SandboxHandle): Promise<SandboxView> =>
  viewAfter(engine, sandbox, sandbox.call('pause', { id: sandbox.record.id }));

export async function resumeSandbox(engine: Engine, sandbox: SandboxHandle): Promise<SandboxView> {
  const { state, spec } = await freshState(sandbox);
  const keys = state === 'paused' ? { key: null } : await requireKeys(engine.home, spec);
  return viewAfter(engine, sandbox, sandbox.call('resume', { id: spec.id, ...keys }));
}

export interface NetworkChange {
  mode?: NetworkPolicy['mode'];
  allow: string[];
  remove: string[];
}

export async function changeNetwork(
  engine: Engine,
  sandbox: SandboxHandle,
  { mode, allow, remove }: NetworkChange,
): Promise<SandboxView> {
  const { id, network: current } = (await freshState(sandbox)).spec;
  const unknown = remove.find((rule) => !current.allow.includes(rule));
  if (unknown) throw new LidhopError('usage', `${unknown} is not among the allowed hosts.`, 'See `lidhop status`.');
  const stillAllowed = mode === 'none' ? [] : current.allow.filter((rule) => !remove.includes(rule));
  const network = normalPolicy({
    mode: mode ?? (current.mode === 'none' && allow.length > 0 ? 'allowlist' : current.mode),
    allow: [...stillAllowed, ...allow],
  });
  return viewAfter(engine, sandbox, sandbox.call('setNetwork', { id, network }));
}

export async function requireWorkHome(sandbox: SandboxHandle): Promise<void> {
  const { record, call } = sandbox;
  const state = await call('status', { id: record.id })
    // A standby may have taken over before its VM stopped.
    .then((lastKnown) =>
      lastKnown.isOutdated && lastKnown.ownership.owner === 'laptop' ? freshState(sandbox) : lastKnown,
    )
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
      `Apply it with \`lidhop back ${record.id} --merge\`, or add --force. In a git repo, its branch stays.`,
    );
  }
}

/** Removes the sandbox from its host. With `force`, its work is given up, and the session here is free again. */
export async function removeSandbox(engine: Engine, sandbox: SandboxHandle, force: boolean): Promise<void> {
  const { id, repo } = sandbox.record;
  const remove = async (): Promise<void> => {
    if (!force) await requireWorkHome(sandbox);
    await sandbox.call('remove', { id }).catch((error: unknown) => {
      if (!hasCode(error, 'host_unreachable')) throw error;
      throw new LidhopError(
        'host_unreachable',
        (error as Error).message,
        `If it is gone for good, run \`lidhop host rm ${sandbox.host.name} --force\`.`,
      );
    });
    if (isAway(sandbox.record)) await reopenSession(engine, sandbox.record);
    await forgetRecord(engine.home, id);
  };
  await (repo ? withRepoLock(engine.home, repo.root, remove) : remove());
}
