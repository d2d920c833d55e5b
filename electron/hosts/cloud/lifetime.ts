import {
  lifeFor,
  longestLife,
  type ProviderName,
  PROVIDERS,
  SHORT_TASK_LIFE_MS,
  SHUTDOWN_MARGIN_MS,
  SLACK_MS,
} from '../../../shared/model/cloud-providers';
import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { formatDuration, SECOND } from '../../../shared/text/quantities';
import type { VmRecord } from '../../store/vm-records';
import type { SandboxVm } from './sandbox-vm';

// How long a VM is asked to live. With the laptop off, nothing else ends its bill.

/** With less, the agent would be ended as it starts. */
const LEAST_WORK_MS = 5 * SECOND;

export function ceilingError({ host, id }: SandboxVm, leftMs: number): LidhopError {
  const { title, ceiling, isCeilingPerRun } = PROVIDERS[host.provider];
  const left =
    leftMs > SHUTDOWN_MARGIN_MS
      ? `can work for ${formatDuration(leftMs - SHUTDOWN_MARGIN_MS)} more at most`
      : 'has no time left';
  return new LidhopError(
    'time_ceiling',
    `${title} stops a VM ${ceiling}, so ${id} ${left}.`,
    isCeilingPerRun
      ? 'Once it has stopped, `lidhop resume` counts that time anew.'
      : 'Bring it home with `lidhop back`, and hand off again for a new VM.',
  );
}

/** Keeps the VM for `lifeMs`, or as long as the plan allows. Fails if that leaves no time for work. */
export async function requireLife(machine: SandboxVm, lifeMs: number): Promise<void> {
  const leftMs = await machine.keepFor(lifeMs);
  if (leftMs < SHUTDOWN_MARGIN_MS + LEAST_WORK_MS) throw ceilingError(machine, leftMs);
}

/** What is left of the deadline, or a whole new one. The warden's figure counts only within what the user gave. */
export function workLeft({ spec, extendedMs }: VmRecord, state: WardenState): number {
  const { deadlineMs } = spec ?? state.spec;
  if (state.deadline === null || (state.state !== 'running' && state.state !== 'paused')) return deadlineMs;
  const leftMs = state.deadline - (state.pausedAt ?? state.updatedAt);
  return spec ? Math.min(leftMs, deadlineMs + extendedMs) : leftMs;
}

/** A standby may take over a whole lease from now, and then has its whole deadline. */
export const standbyLife = (spec: Spec, leaseMs: number): number => leaseMs + lifeFor(spec.deadlineMs, spec);

/** For a VM that is reused, and still has the time of its last handoff. */
export async function cutLifeBack(machine: SandboxVm): Promise<void> {
  const [{ provider, files }, lifeMs] = [machine, SHORT_TASK_LIFE_MS + SLACK_MS];
  const expiresAt = Date.now() + lifeMs;
  if (!provider.shorten || ((await machine.note()).expiresAt ?? 0) <= expiresAt + SLACK_MS) return;
  // The note first: a warden must never be told of more time than there is.
  await files.patch({ expiresAt });
  await provider.shorten(await machine.known(), lifeMs);
}

/**
 * A VM's size, image and agent are fixed, and on some providers so is the day that it has. Where its deadline can't be
 * brought forward, that must not be later than the preview's most cost allows.
 */
export function canServe(
  provider: ProviderName,
  note: VmRecord | undefined,
  next: Omit<Spec, 'id'>,
  now: number,
): boolean {
  const { ceilingMs, isCeilingPerRun, lifeAtRestartMs } = PROVIDERS[provider];
  if (!note?.spec || note.isDiscarded) return false;
  const neededMs = Math.min(lifeFor(next.deadlineMs, next), ceilingMs * 0.9);
  const isYoung = isCeilingPerRun || note.notedAt + ceilingMs - now >= neededMs;
  const givenMs = note.expiresAt === null ? Math.max(note.unusedMs, lifeAtRestartMs ?? 0) : note.expiresAt - now;
  const isSameStandby = next.automatic && note.spec.automatic && next.deadlineMs === note.spec.deadlineMs;
  const isWithinCost = lifeAtRestartMs === null || isSameStandby || givenMs <= longestLife(next.deadlineMs, next);
  return (
    isYoung && isWithinCost && note.size === next.size && note.agent === next.agent && note.spec.image === next.image
  );
}
