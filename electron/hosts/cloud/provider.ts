import type { AgentName } from '../../../shared/model/agents';
import type { AllowRule } from '../../../shared/model/network-policy';
import { SIZE_NAMES, type SizeName, SIZES } from '../../../shared/model/spec';
import type { Check } from '../../../shared/protocol/calls';
import type { Clock } from '../../system/clock';
import type { MachineShell } from '../shell';

/** What can be known of a VM without starting it. */
export interface VmLabel {
  /** The start of a hash of the id of the computer that made the VM. */
  maker: string;
  agent: AgentName;
  id: string;
}

/** A VM as its provider lists it. */
export interface ListedVm extends VmLabel {
  /** The provider's own id. */
  handle: string;
  status: 'running' | 'stopped' | 'changing' | 'failed';
  size: SizeName;
  expiresAt: number | null;
}

export interface CreateVmOptions extends VmLabel {
  size: SizeName;
  image: string | undefined;
  lifeMs: number;
}

/** What a VM's firewall lets it connect to. Null is the whole internet. */
export type AllowedHosts = AllowRule[] | null;

export interface ProviderContext {
  hostName: string;
  clock: Clock;
  /** Reads the account's key, for a provider that has `accountKeyVariable`. The key never enters a VM. */
  accountKey: () => Promise<string>;
}

/** A cloud account: the lifecycle of one VM per sandbox, and a shell in each. */
export interface Provider {
  /** Checks the tools that the provider needs on this computer. */
  check(): Promise<Check[]>;
  /** Lists the VMs that Lidhop made. Starts none, and fails rather than leave one out. `expected` are handles. */
  list(expected: readonly string[]): Promise<ListedVm[]>;
  /** The new VM has an open network. At its expiry it is stopped, never deleted. */
  create(order: CreateVmOptions): Promise<ListedVm>;
  /** Running a script starts a stopped VM, and its bill. */
  shellOf(vm: ListedVm): MachineShell;
  /** Moves the VM's expiry to `lifeMs` from now, or as far as the plan allows. Returns how far off it then is. */
  lengthen(vm: ListedVm, lifeMs: number): Promise<number>;
  /** Absent where an expiry can't be brought forward. */
  shorten?(vm: ListedVm, lifeMs: number): Promise<void>;
  stop(vm: ListedVm): Promise<void>;
  remove(vm: ListedVm): Promise<void>;
  /** `earlier` has every list of hosts that may still be in force. */
  setNetwork(vm: ListedVm, allowed: AllowedHosts, earlier: readonly AllowedHosts[]): Promise<void>;
  /** Present where the provider's proxy can hold an agent's API key for a VM. The first keys are given before `create`. */
  secrets?: {
    hold(label: VmLabel, agent: AgentName, key: string, replaces: boolean): Promise<void>;
    forget(label: VmLabel, agent: AgentName): Promise<void>;
  };
}

/** The smallest size that has this many processors. */
export const sizeWith = (cpus: number): SizeName => SIZE_NAMES.find((size) => SIZES[size].cpus >= cpus) ?? 'xl';
