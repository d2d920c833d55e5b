import type { CloudHost, Host } from '../../shared/model/host';
import type { ProgramsOrder } from '../../shared/model/host-programs';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import type { Spec } from '../../shared/model/spec';
import type { WardenState } from '../../shared/model/warden-state';
import type { Check, LAPTOP_CALLS } from '../../shared/protocol/calls';
import type { Clock } from '../system/clock';
import type { Caller } from '../wire/calls';
import type { Provider } from './cloud/provider';
import type { Connector } from './connector';

export type HostCaller = Caller<typeof LAPTOP_CALLS>;

/** A sandbox, with the way to call it. */
export interface SandboxHandle {
  record: SandboxRecord;
  host: Host;
  call: HostCaller;
}

/** All that a driver gets from the rest of Lidhop. */
export interface DriverContext {
  /** Lidhop's own folder on the laptop. */
  home: string;
  clock: Clock;
  connector: Connector;
  /** Copies a sandbox's latest checkpoint to the laptop. A driver calls this before it stops the sandbox's machine. */
  pullWork: (sandbox: SandboxHandle, state: WardenState) => Promise<unknown>;
  /** Replaces the provider that a cloud host names. */
  providerOf?: (host: CloudHost) => Provider;
}

/**
 * One host, for as long as this process runs. What a kind of host can do is declared in `HOST_KINDS`, beside the host
 * schema, so that the window can read it too and no driver has to be loaded for it.
 */
export interface HostDriver {
  /** Connects when that is first needed, and again after the connection is lost. */
  call: HostCaller;
  /** Starts connecting ahead of the first call, where that costs nothing. A failure shows at that call. */
  warmUp(): Promise<void>;
  /**
   * Drops a connection that shows no sign of life in time, so that the next call opens a new one. After sleep, an attempt
   * to connect from before it is given up too.
   */
  dropDead(withinMs: number, hasSlept: boolean): void;

  /** Checks the settings that the user typed, without connecting. Returns the host as it should be saved. */
  validate(): Promise<Host>;
  /** Installs those of the programs that the host lacks. Absent where a host has no machine that stays on. */
  installPrograms?(order: ProgramsOrder, progress: (text: string) => void): Promise<void>;
  /** The `check` call, made with an account key that is not saved yet. Absent where a host has no account. */
  checkAccountKey?(key: string): Promise<Check[]>;

  /** Whether a returned sandbox, or an earlier standby, will do for the handoff `next`. */
  canReuse(id: string, next: Omit<Spec, 'id'>): Promise<boolean>;
  /** Gives up a sandbox that holds no work and that `canReuse` has refused, without waiting for its removal. */
  discard(id: string): Promise<void>;
  /** Makes sure that a standby's machine will outlive the lease and a takeover. Called before the standby is armed. */
  readyToArm(id: string, leaseMs: number): Promise<void>;
  /** Ends the bill for a sandbox's machine now, unless the sandbox is in use. */
  stopIfIdle(id: string): Promise<void>;
  /** Before the process exits: stops the machines that it would otherwise leave idle and billed. */
  finish(): Promise<void>;
  /** Messages for the user about what the driver did, or failed to do, unasked. Each is returned once. */
  takeNotices(): string[];
}
