import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { go } from '../../../shared/rules/ownership';
import { formatUsd } from '../../../shared/text/quantities';
import { isWiped } from '../saved-state';
import type { SandboxProcess } from './sandbox-process';
import { Warden } from './warden';

export async function requireNotLost({ state, paths }: Warden): Promise<void> {
  if (state.state === 'lost' || (await isWiped(paths, state)))
    throw new LidhopError('sandbox_lost', `The files of ${state.spec.id} are gone from its host.`);
}

export function requireStandby({ state, sandbox }: Warden, epoch = state.ownership.epoch): SandboxProcess {
  if (state.state === 'standby' && sandbox && go(state.ownership, epoch)) return sandbox;
  throw new LidhopError(
    'stale_epoch',
    `The sandbox is ${state.state}, and no longer waits for this handoff.`,
    'Run `lidhop handoff` again.',
  );
}

export function requireSession({ state: { ownership, returnedTo } }: Warden): void {
  if (ownership.owner === 'sandbox') return;
  const message = returnedTo
    ? `The session has gone home to ${returnedTo.name}.`
    : 'The session is still on the laptop.';
  throw new LidhopError('wrong_state', message, 'Hand it off with `lidhop handoff`.');
}

export function requireBudget({ limitReached, state }: Warden): void {
  if (limitReached === 'budget')
    throw new LidhopError('budget_spent', `The budget of ${formatUsd(state.spec.budgetUsd ?? 0)} is spent.`);
}

export function requireKey(key: ModelKey | null | undefined): ModelKey {
  if (!key) throw new LidhopError('no_key', 'Starting the agent again needs its API key.');
  return key;
}
