import type { AgentName } from '../model/agents';
import { type Cost, costOf } from '../model/cost';
import type { ErrorReport } from '../model/errors';
import type { Host } from '../model/host';
import type { Leftover } from '../model/leftovers';
import type { NetworkPolicy } from '../model/network-policy';
import { type AuthMode, isOnPlan, NO_TOKENS, type PlanTokens, type Platform } from '../model/payment';
import type { Question } from '../model/question';
import { type QueuedInstruction, queuedInstructions, sessionStatuses } from '../model/sessions';
import { type Isolation, isWardenOutside, pushAccessOf, type SizeName } from '../model/spec';
import type { ChangedFiles } from '../model/tree';
import {
  type AgentState,
  endOfWork,
  type Forward,
  leftInSandbox,
  nextDeadlineMs,
  type SessionStatus,
  type StopReason,
  type WardenState,
} from '../model/warden-state';
import { MINUTE, SECOND } from '../text/quantities';
import { type PushView, pushViewOf } from './push-view';

// What the CLI prints with --json and what the window shows. Scripts depend on these names: add, never rename.

/** One of the sessions that moved to a sandbox. */
export interface SandboxSession extends Pick<
  SessionStatus,
  'agent' | 'sessionId' | 'agentState' | 'detail' | 'summary' | 'question'
> {
  /** When its agent decides the open choice by itself. Null if the question waits until it is answered. */
  answerBy: string | null;
  /** Its agent's own terminal UI is open. */
  interactive: boolean;
}

export interface SandboxView {
  id: string;
  repo: string;
  branch: string | null;
  host: string;
  /** Null once the host has been removed. */
  hostKind: Host['kind'] | null;
  agent: AgentName;
  sessionId: string | null;
  state: WardenState['state'] | 'unreachable';
  /** The same as `state` unless the host is unreachable. */
  lastKnownState: WardenState['state'];
  seenAt: string;
  unreachableBecause: string | null;
  /** The first session's, as `agent` and `sessionId` are. To say how the sandbox is doing, use `overallState`. */
  agentState: AgentState;
  /** Of all the sessions together: working while any works, and done only when all are. */
  overallState: AgentState;
  /** Each session that moved, beginning with the first. */
  sessions: SandboxSession[];
  /** The first open question of any session. Another session may still be working. */
  question: Question | null;
  stopReason: StopReason | null;
  detail: string | null;
  lastStep: string | null;
  summary: string | null;
  /** What the agent has changed since the handoff: how many files, and the first 20. Null if that is not known. */
  changedFiles: ChangedFiles | null;
  deadline: string | null;
  /** When the provider stops the sandbox's VM, unless Lidhop does so first. Null with no VM running. */
  billedUntil: string | null;
  /** `deadline` is earlier than was asked for, since the VM won't run that long. */
  deadlineCutShort: boolean;
  /** The VM stopped while this computer was not watching, so the other fields may be out of date. */
  outdated: boolean;
  checkpointAt: string | null;
  checkpointError: string | null;
  cost: Cost;
  /** Who pays for the tokens. On a plan they are in `planTokens`, and in neither `cost` nor the budget. */
  auth: AuthMode;
  planTokens: PlanTokens | null;
  /** Where Claude Code's calls go, if not to Anthropic. */
  platform: Platform | null;
  budgetUsd: number | null;
  size: SizeName;
  sizeEnforced: boolean;
  isolation: Isolation;
  network: NetworkPolicy;
  denied: { host: string; port: number; count: number; at: string }[];
  forwards: Forward[];
  /** Whether programs that ignore `HTTP_PROXY` have the network too. Null where Lidhop doesn't provide the network. */
  plainTcp: boolean | null;
  /** Null if the agent may not push. */
  push: PushView | null;
  setup: WardenState['setup'];
  queued: number;
  /** The instructions that no agent has been given yet, in order. */
  queue: QueuedInstruction[];
  /** The fault that a working agent is waiting out, and when it is next tried. */
  retry: { reason: string; since: string; next: string; isPlanLimit?: boolean } | null;
  /** A restart of the host interrupted the agent, which is yet to be resumed. */
  cutOff: boolean;
  /** What the rehearsal found, short of a reason to refuse. */
  rehearsalWarnings: string[];
  /** Where the work is: still in the sandbox, fetched but not all in the working tree, or home. */
  work: 'away' | 'fetched' | 'home';
  /** The work was applied, except for `leftInSandbox`. */
  partlyHome: boolean;
  /** The user chose not to apply the fetched work, or undid its return. */
  keptAside: boolean;
  /** The files in which the return left a conflict that has not been resolved yet. */
  conflicts: string[];
  /** What no checkpoint holds, and a return therefore can't bring. */
  leftInSandbox: Leftover[];
  /** The guard made the sandbox. Until `handedOff` it is only a standby, which takes over if it is `armed`. */
  automatic: boolean;
  armed: boolean;
  handedOff: boolean;
  interactive: boolean;
  /** The sandbox's repo is shallow, until this computer has sent the rest of the history. */
  historyPending: boolean;
  timeline: { at: string; text: string; kind?: string }[];
  /** When the sandbox was prepared for this handoff, which tells that from its earlier ones. */
  createdAt: string;
  /** The start of the first instruction that the user gave in the sandbox. */
  task: string | null;
  usdPerHour: number;
  /** The deadline that it gets if it is started again after a stop. */
  nextDeadlineSeconds: number;
  /** The computer that handed the session off, and the one that brought it back. Each is null if it is this one. */
  startedBy: string | null;
  returnedTo: string | null;
}

export type ViewFacts = Pick<
  SandboxView,
  'host' | 'hostKind' | 'work' | 'partlyHome' | 'leftInSandbox' | 'unreachableBecause'
> &
  Partial<Pick<SandboxView, 'keptAside' | 'conflicts'>> & {
    repo: string | null;
    computerId: string;
    seenAt: number;
  };

const iso = (time: number): string => new Date(time).toISOString();

function sessionViewOf(session: SessionStatus, state: WardenState): SandboxSession {
  const { agent, sessionId, agentState, detail, summary, question, answerBy = Infinity, interactive = false } = session;
  const runsOut = state.state !== 'paused' && answerBy < endOfWork(state);
  return {
    agent,
    sessionId,
    agentState,
    detail,
    summary,
    question,
    answerBy: runsOut ? iso(answerBy) : null,
    interactive,
  };
}

export function viewOf(state: WardenState, facts: ViewFacts): SandboxView {
  const { host, hostKind, repo, work, partlyHome, leftInSandbox, unreachableBecause, computerId, seenAt } = facts;
  const { spec, pausedAt, updatedAt, checkpointAt, returnedTo, expiresAt } = state;
  const deadline = state.state === 'running' && state.deadline !== null ? endOfWork(state) : state.deadline;
  const retry = state.state === 'running' && state.agentState === 'working' ? state.retry : undefined;
  const sessions = sessionStatuses(state).map((session) => sessionViewOf(session, state));
  const queue = queuedInstructions(state);
  return {
    id: spec.id,
    repo: repo ?? spec.repo,
    branch: spec.branch,
    host,
    hostKind,
    agent: spec.agent,
    sessionId: spec.sessionId,
    state: unreachableBecause === null ? state.state : 'unreachable',
    lastKnownState: state.state,
    seenAt: iso(seenAt),
    unreachableBecause,
    agentState: sessions[0]?.agentState ?? state.agentState,
    overallState: state.agentState,
    sessions,
    question: sessions.find(({ question }) => question)?.question ?? null,
    stopReason: state.stopReason,
    detail: state.detail,
    lastStep: state.lastStep,
    summary: state.summary,
    changedFiles: state.changedFiles ?? null,
    // Paused time doesn't count, so a paused sandbox's deadline recedes.
    deadline: deadline === null ? null : iso(deadline + (pausedAt === null ? 0 : updatedAt - pausedAt)),
    billedUntil: expiresAt === undefined ? null : iso(expiresAt),
    deadlineCutShort: (deadline ?? 0) < (state.deadline ?? 0) - MINUTE,
    outdated: state.isOutdated ?? false,
    checkpointAt: checkpointAt === null ? null : iso(checkpointAt),
    checkpointError: state.checkpointError,
    cost: costOf(state.meter, spec.usdPerHour, updatedAt),
    auth: spec.auth ?? 'key',
    planTokens: isOnPlan(spec) ? (state.planTokens ?? NO_TOKENS) : null,
    platform: spec.platform ?? null,
    budgetUsd: spec.budgetUsd,
    size: spec.size,
    sizeEnforced: state.sizeEnforced,
    isolation: spec.isolation,
    network: spec.network,
    denied: state.denied.map((denial) => ({ ...denial, at: iso(denial.at) })),
    forwards: state.forwards,
    plainTcp: isWardenOutside(state.spec.isolation) ? (state.plainTcp ?? false) : null,
    push: pushViewOf(pushAccessOf(spec), state.pushes),
    setup: state.setup && { ok: state.setup.ok, output: state.setup.output },
    queued: queue.length,
    queue,
    retry: retry ? { ...retry, since: iso(retry.since), next: iso(retry.next) } : null,
    cutOff: state.cutOff !== undefined && state.state === 'stopped',
    rehearsalWarnings: state.rehearsal?.warnings ?? [],
    work,
    partlyHome,
    keptAside: facts.keptAside ?? false,
    conflicts: facts.conflicts ?? [],
    leftInSandbox,
    automatic: spec.automatic,
    armed: state.ownership.armed !== undefined,
    handedOff: state.ownership.owner === 'sandbox' || returnedTo !== null,
    interactive: state.interactive,
    historyPending: Object.keys(state.cut).length > 0,
    timeline: state.timeline.map((entry) => ({ ...entry, at: iso(entry.at) })),
    createdAt: iso(state.createdAt),
    task: state.task ?? null,
    usdPerHour: spec.usdPerHour,
    nextDeadlineSeconds: nextDeadlineMs(state) / SECOND,
    startedBy: spec.computer.id === computerId ? null : spec.computer.name,
    returnedTo: returnedTo && returnedTo.id !== computerId ? returnedTo.name : null,
  };
}

/** A sandbox as its own host sees it, which knows nothing of the laptop's records. */
export function viewOnHost(state: WardenState, hostName: string): SandboxView {
  const isAway = state.ownership.owner === 'sandbox';
  const left = leftInSandbox(state);
  const isPartlyHome = !isAway && left.length > 0;
  const workIfBack = isPartlyHome ? 'fetched' : 'home';
  return viewOf(state, {
    host: hostName,
    hostKind: 'ssh',
    repo: null,
    work: isAway ? 'away' : workIfBack,
    partlyHome: isPartlyHome,
    leftInSandbox: left,
    unreachableBecause: null,
    computerId: '',
    seenAt: state.updatedAt,
  });
}

/** `fallback` is the host's place, from 1, among the hosts that a handoff may fall back on. */
export type HostView = Host & {
  default: boolean;
  fallback: number | null;
  /** The agents that were signed in to a plan there, when the host was last reached. */
  logins?: AgentName[];
};

export interface KeyView {
  agent: AgentName;
  /** Only for the credential of an account at a cloud platform. */
  platform?: Platform;
  storage: 'keychain' | 'file';
  baseUrl: string | null;
  /** The headers' names, without their values. */
  headers: string[];
  /** What the last real call with the key showed, and why the key is unchecked or refused. */
  status: 'working' | 'unchecked' | 'refused';
  problem: ErrorReport | null;
}

/** A forge's token has a key's fields, so that one list can hold both. */
export type ForgeTokenView = Omit<KeyView, 'agent' | 'baseUrl'> & { agent: 'git'; baseUrl: string };
