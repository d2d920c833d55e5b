import type { AgentName } from '../../../shared/model/agents';
import type { Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { currentRun, limitReached, type RunStatus, type WardenMemory } from '../../../shared/rules/warden/status';
import type { WardenEvent } from '../../../shared/rules/warden/transition';
import { newPlaceholderKey } from '../../models/credential';
import { SerialQueue } from '../../system/async';
import type { Clock } from '../../system/clock';
import type { Connect } from '../../system/http';
import type { Dispatch } from '../../wire/peer';
import type { SandboxPaths } from '../paths';
import { EventLog } from './log';
import { RehearsalSlot } from './rehearsal-slot';
import { RunningSandbox } from './running-sandbox';
import type { SandboxProcess } from './sandbox-process';
import { WardenStore } from './store';
import { UploadSlot } from './upload-slot';

/** What a warden gets from the machine that it runs on. A test passes its own. */
export interface WardenEnvironment {
  paths: SandboxPaths;
  clock: Clock;
  startSandbox: (paths: SandboxPaths, spec: Spec, reports: Dispatch) => Promise<SandboxProcess>;
  /** Fails unless the host has the agent's program. */
  requireAgent: (agent: AgentName) => Promise<unknown>;
  /** How many processes the kernel has killed for lack of memory. */
  outOfMemoryKills: () => Promise<number>;
  connectToModel?: Connect;
  connectToNotifier?: Connect;
}

declare const holdsLock: unique symbol;

/** A warden whose lock is held. A function that starts, stops or hands over the sandbox asks for one. */
export type LockedWarden = Warden & { readonly [holdsLock]: true };

/** The parts of one sandbox's warden. What it knows changes only through `apply`. */
export class Warden {
  readonly paths: SandboxPaths;
  readonly clock: Clock;
  readonly processes = new RunningSandbox();
  readonly upload = new UploadSlot();
  readonly rehearsals = new RehearsalSlot();
  /** Checkpoints have a queue of their own, so that they never hold the lock. */
  readonly checkpointQueue = new SerialQueue();
  readonly startQueue = new SerialQueue();
  private readonly lock = new SerialQueue();
  private readonly sessionParts: { placeholderKey: string; reports: SerialQueue }[] = [];

  constructor(
    readonly environment: WardenEnvironment,
    readonly store: WardenStore,
    readonly log: EventLog,
  ) {
    this.paths = environment.paths;
    this.clock = environment.clock;
  }

  get state(): Readonly<WardenState> {
    return this.store.status.state;
  }

  get memory(): Readonly<WardenMemory> {
    return this.store.status.memory;
  }

  get sandbox(): SandboxProcess | undefined {
    return this.processes.sandbox;
  }

  get limitReached(): ReturnType<typeof limitReached> {
    return limitReached(this.state, this.clock.now());
  }

  runOf(session: number): Readonly<RunStatus> | undefined {
    return currentRun(this, session);
  }

  /** What the session's agent sends as its API key. */
  placeholderKeyOf(session: number): string {
    return this.partsOf(session).placeholderKey;
  }

  /** Where the keeper's reports about the session wait their turn. */
  reportsOf(session: number): SerialQueue {
    return this.partsOf(session).reports;
  }

  private partsOf(session: number): Warden['sessionParts'][number] {
    return (this.sessionParts[session] ??= { placeholderKey: newPlaceholderKey(), reports: new SerialQueue() });
  }

  apply(event: WardenEvent): void {
    this.store.apply(event);
  }

  withLock<T>(work: (warden: LockedWarden) => Promise<T> | T): Promise<T> {
    return this.lock.run(async () => work(this as unknown as LockedWarden));
  }
}
