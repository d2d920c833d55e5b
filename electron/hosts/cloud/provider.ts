import { setTimeout as sleep } from 'node:timers/promises';
import { type AgentName, agentSchema } from '../../../shared/model/agents';
import { type ProviderName, PROVIDERS } from '../../../shared/model/cloud-providers';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { AllowRule } from '../../../shared/model/network-policy';
import { SIZE_NAMES, type SizeName, SIZES } from '../../../shared/model/spec';
import type { Check } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import type { Clock } from '../../system/clock';
import type { MachineShell } from '../shell';

/** All that a stopped VM says of itself. */
export interface VmLabel {
  /** The start of the id of the computer that made it. */
  maker: string;
  agent: AgentName;
  id: string;
}

export interface Vm extends VmLabel {
  /** The provider's own id. */
  handle: string;
  status: 'running' | 'stopped' | 'changing' | 'failed';
  size: SizeName;
  expiresAt: number | null;
}

export interface VmOrder extends VmLabel {
  size: SizeName;
  image: string | undefined;
  lifeMs: number;
}

/** Null is the whole internet. */
export type AllowedHosts = AllowRule[] | null;

export interface ProviderContext {
  hostName: string;
  clock: Clock;
  /** Reads the account's key, for a provider that has `accountKeyVariable`. The key never enters a VM. */
  accountKey: () => Promise<string>;
}

/** A cloud account: the lifecycle of one VM per sandbox, and a back end for each. */
export interface Provider {
  /** What it needs on this computer. */
  check(): Promise<Check[]>;
  /** Only those that Lidhop made. It wakes none, and fails rather than leave one out. `expected` are handles. */
  list(expected: readonly string[]): Promise<Vm[]>;
  /** With an open network. Its expiry stops it, and never deletes it. */
  create(order: VmOrder): Promise<Vm>;
  /** Running a script starts a stopped VM, and its bill. */
  shellOf(vm: Vm): MachineShell;
  /** Moves its expiry to `lifeMs` from now, or as far as the plan lets it. Returns how far off that really is. */
  lengthen(vm: Vm, lifeMs: number): Promise<number>;
  /** Where the expiry can be brought forward. */
  shorten?(vm: Vm, lifeMs: number): Promise<void>;
  stop(vm: Vm): Promise<void>;
  remove(vm: Vm): Promise<void>;
  /** `earlier` has every reach that may still be in force. */
  setNetwork(vm: Vm, reach: AllowedHosts, earlier: readonly AllowedHosts[]): Promise<void>;
  /** Where the provider's proxy can hold the vendor's API key for a VM. The first one must be given before `create`. */
  secrets?: {
    hold(label: VmLabel, key: string, replaces: boolean): Promise<void>;
    forget(label: VmLabel): Promise<void>;
  };
}

export const vmName = ({ maker, agent, id }: VmLabel): string => `lidhop-${maker}-${agent}-${id}`;

/** Undefined for a VM that is not Lidhop's. */
export function parseVmName(name: string): VmLabel | undefined {
  const [, maker, agentName, id] = /^lidhop-([0-9a-f]{8})-([a-z]+)-([a-z][a-z0-9-]{1,62})$/.exec(name) ?? [];
  const agent = agentSchema.safeParse(agentName).data;
  return maker && agent && id ? { maker, agent, id } : undefined;
}

export const sizeWith = (cpus: number): SizeName => SIZE_NAMES.find((size) => SIZES[size].cpus >= cpus) ?? 'xl';

const FAULTS = {
  not_signed_in: 'does not accept this sign-in',
  quota_reached: 'has no room for another VM',
  rate_limited: 'is limiting requests',
  host_unreachable: 'can’t be reached',
  provider_refused: 'refused',
};
export type Fault = keyof typeof FAULTS;

export function providerError(provider: ProviderName, fault: Fault, words: string, signIn: string): LidhopError {
  const hints = { not_signed_in: signIn, host_unreachable: 'Try again later. Work there is safe.' };
  const message = `${PROVIDERS[provider].title} ${FAULTS[fault]}: ${words.trim().slice(-600)}`;
  return new LidhopError(
    fault,
    message,
    fault === 'not_signed_in' || fault === 'host_unreachable' ? hints[fault] : undefined,
  );
}

const PAUSES_MS = [SECOND / 4, SECOND];

async function retrying<T>(faults: Fault[], work: () => Promise<T>): Promise<T> {
  for (const pauseMs of PAUSES_MS) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, ...faults)) throw error;
    }
    await sleep(pauseMs);
  }
  return work();
}

/** For what does no harm if it is done twice. */
export const repeatable = <T>(work: () => Promise<T>): Promise<T> =>
  retrying(['rate_limited', 'host_unreachable'], work);

/** A request whose answer was lost may have made a VM. Only one that was turned away is sent again. */
export const atMostOnce = <T>(work: () => Promise<T>): Promise<T> => retrying(['rate_limited'], work);
