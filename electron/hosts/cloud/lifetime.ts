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
import { agentsOf, type Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { formatDuration, SECOND } from '../../../shared/text/quantities';
import type { VmRecord } from '../../store/vm-records';
import type { SandboxVm } from './sandbox-vm';

// How long a provider is asked to keep a VM running. With the laptop off, nothing else ends the VM's bill.

/** With less time than this, the agent would be ended as it starts. */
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
export async function requireLifetime(vm: SandboxVm, lifeMs: number): Promise<void> {
  const leftMs = await vm.ensureLifetime(lifeMs);
  if (leftMs < SHUTDOWN_MARGIN_MS + LEAST_WORK_MS) throw ceilingError(vm, leftMs);
}

/** What is left of the deadline, or a whole new one. The warden's figure is capped at what the user gave. */
export function workLeftMs({ spec, extendedMs }: VmRecord, state: WardenState): number {
  const { deadlineMs } = spec ?? state.spec;
  const { deadline, pausedAt, updatedAt, extendedLeftMs = 0 } = state;
  const isCounting = deadline !== null && (state.state === 'running' || state.state === 'paused');
  const leftMs = isCounting ? deadline - (pausedAt ?? updatedAt) : Math.max(deadlineMs, extendedLeftMs);
  return spec ? Math.min(leftMs, deadlineMs + extendedMs) : leftMs;
}

/** A standby may take over a whole lease from now, and then has its whole deadline. */
export const standbyLifetime = (spec: Spec, leaseMs: number): number => leaseMs + lifeFor(spec.deadlineMs, spec);

/** Takes back the time that a reused VM was given for its last handoff, where the provider allows that. */
export async function shortenLifetime(vm: SandboxVm): Promise<void> {
  const { provider, files, context } = vm;
  const lifeMs = SHORT_TASK_LIFE_MS + SLACK_MS;
  const expiresAt = context.clock.now() + lifeMs;
  if (!provider.shorten || ((await vm.record()).expiresAt ?? 0) <= expiresAt + SLACK_MS) return;
  // The record changes first, since a warden must never be told of more time than there is.
  await files.patch({ expiresAt });
  await provider.shorten(await vm.lastListed(), lifeMs);
}

/**
 * Whether an existing VM can take the handoff `next`. Its size, image and agents are fixed, and some providers limit its
 * age. Where its expiry can't be brought forward, the time that it has must not cost more than the preview showed.
 */
export function canServe(
  provider: ProviderName,
  record: VmRecord | undefined,
  next: Omit<Spec, 'id'>,
  now: number,
): boolean {
  const { ceilingMs, isCeilingPerRun, lifeAtRestartMs } = PROVIDERS[provider];
  if (!record?.spec || record.isDiscarded) return false;
  const neededMs = Math.min(lifeFor(next.deadlineMs, next), ceilingMs * 0.9);
  const isYoung = isCeilingPerRun || record.notedAt + ceilingMs - now >= neededMs;
  const givenMs = record.expiresAt === null ? Math.max(record.unusedMs, lifeAtRestartMs ?? 0) : record.expiresAt - now;
  const isSameStandby = next.automatic && record.spec.automatic && next.deadlineMs === record.spec.deadlineMs;
  const isWithinCost = lifeAtRestartMs === null || isSameStandby || givenMs <= longestLife(next.deadlineMs, next);
  return (
    isYoung &&
    isWithinCost &&
    record.size === next.size &&
    record.agent === next.agent &&
    agentsOf(next).every((agent) => agent === record.agent || record.otherAgents?.[agent]) &&
    record.spec.image === next.image
  );
}
