import { randomBytes } from 'node:crypto';
import type { Server } from 'node:net';
import { isOverBudget } from '../../../shared/model/cost';
import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { endOfWork, type StopReason, type WardenState } from '../../../shared/model/warden-state';
import type { ModelFault } from '../../models/faults';
import { type Deferred, deferred, SerialQueue } from '../../system/async';
import type { SandboxPaths } from '../paths';
import type { EgressProxy } from './egress-proxy';
import type { EventLog } from './log';
import type { StateRecord } from './record';
import type { RehearsalModel } from './rehearsal-model';
import type { SandboxProcess } from './sandbox-process';

const LONGEST_TIMELINE = 50;

/** One start of the agent, as the warden sees it from outside. */
export class AgentRun {
  readonly askedModel: Deferred<void> = deferred();
  /** Its first call has had an answer, good or bad. */
  readonly answered: Deferred<void> = deferred();
  readonly beganWork: Deferred<void> = deferred();
  readonly over: Deferred<void> = deferred();
  hasAsked = false;
  /** Whether the model has told it anything, and so whether it can have done any work. */
  hasWorked = false;
  /** How its last call to the model failed, if it did. */
  fault?: { kind: ModelFault['kind']; reason: string; error: LidhopError };
  /** Set when the warden ends it, to say why instead of the agent's own last words. */
  verdict?: Pick<WardenState, 'agentState' | 'detail'>;

  constructor(
    readonly number: number,
    readonly outOfMemoryKillsBefore: number,
    readonly isInteractive = false,
  ) {}
}

/** What the warden's parts share. */
export class Warden {
  /** Changes of state happen one at a time. Checkpoints have a queue of their own, so that they hold none up. */
  readonly steps = new SerialQueue();
  readonly checkpointing = new SerialQueue();
  readonly placeholderKey = `sk-ant-lidhop-placeholder-${randomBytes(16).toString('hex')}`;
  /** In memory only, unless the host keeps keys. A laptop sends it again whenever it starts the agent. */
  key?: ModelKey;
  box?: SandboxProcess;
  egress?: EgressProxy;
  servers: Server[] = [];
  run?: AgentRun;
  runsStarted = 0;
  /** Commands and copies under way, and when anything last counted as activity. */
  users = 0;
  activeAt = Date.now();
  /** They have opened a terminal, or asked for the sandbox to stay up, since the agent last started by itself. */
  isUserThere = false;
  changedSinceCheckpoint = false;
  /** Fails if the agent's program does not run inside the sandbox. */
  agentTried?: Promise<unknown>;
  /** When this process was last seen to run. */
  aliveAt = Date.now();
  private arrival?: AbortController;
  /** Answers the agent while it rehearses. */
  rehearsalModel?: RehearsalModel;
  failedRehearsal?: { fingerprint: string; at: number; error: LidhopError };
  /** Since when the model API has been failing, and how often the agent has given up on it since. */
  outage?: { since: number; reason: string; giveUps: number };
  /** Since the agent was last given an instruction. */
  crashes = 0;
  /** The agent has ended early, and is started again then, with this news. */
  nextResume?: { at: number; news: string };

  constructor(
    readonly paths: SandboxPaths,
    readonly record: StateRecord,
    readonly log: EventLog,
  ) {}

  get state(): Readonly<WardenState> {
    return this.record.state;
  }

  /** An agent in its own terminal UI runs on after it has finished. */
  get isAgentBusy(): boolean {
    return (this.run !== undefined && !this.run.isInteractive) || this.state.agentState === 'working';
  }

  /** One pack arrives at a time. Returns the signal that gives it up. */
  beginArrival(): AbortSignal {
    this.cancelArrival('A newer checkpoint came first.');
    return (this.arrival = new AbortController()).signal;
  }

  /** A dead link leaves an upload hanging for minutes, and with it every step that is queued behind it. */
  cancelArrival(why: string): void {
    this.arrival?.abort(new LidhopError('cancelled', why));
  }

  note(text: string): void {
    void this.log.add({ kind: 'notice', text });
    this.mark(text);
  }

  /** Adds to the timeline alone. */
  mark(text: string): void {
    this.record.update({ timeline: [...this.state.timeline, { at: Date.now(), text }].slice(-LONGEST_TIMELINE) });
  }

  /** The limit that has been reached, if one has. */
  limitReached(): Extract<StopReason, 'deadline' | 'budget'> | null {
    const { state, spec } = this.state;
    if (isOverBudget(this.record.cost, spec.budgetUsd)) return 'budget';
    return (state === 'running' || state === 'standby') && Date.now() >= endOfWork(this.state) ? 'deadline' : null;
  }
}
