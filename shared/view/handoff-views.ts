import type { SetupGap, SetupItem } from '../model/agent-setup';
import type { AgentName } from '../model/agents';
import type { ProviderName } from '../model/cloud-providers';
import type { NetworkPolicy } from '../model/network-policy';
import type { AuthMode, Platform } from '../model/payment';
import type { Question } from '../model/question';
import type { SizeName } from '../model/spec';
import type { FileChange } from '../model/tree';
import type { PushTarget } from './push-view';

// Scripts depend on these names: add, never rename.

export interface SessionView {
  agent: AgentName;
  id: string;
  repo: string;
  cwd: string;
  /** Null when no agent has the session open. */
  activity: 'working' | 'idle' | 'waiting' | null;
  updatedAt: number;
}

export interface MovingSession {
  agent: AgentName;
  /** Null for a new session. */
  sessionId: string | null;
  activity: SessionView['activity'];
  /** What it goes on waiting for in the sandbox. */
  question: Question | null;
}

/** A session that is at work in the repo, and doesn't move with the others. */
export interface StayingSession {
  agent: AgentName;
  sessionId: string;
  /** An error code. */
  reason: string;
  detail: string;
  fix: string;
}

/** A program that the sessions ran on the laptop, or that their set-up starts. */
export interface ProgramView {
  name: string;
  wasRun: boolean;
  /** In the sandbox. `installed`: the repo's set-up command will install it. `unchecked`: only a real sandbox can tell. */
  status: 'there' | 'installed' | 'missing' | 'unchecked';
}

/** A variable that the project uses, and that has a value only on the laptop. */
export interface MissingVariable {
  name: string;
  /** The .env file that has it. Null for the environment. */
  file: string | null;
}

export interface HandoffPreview {
  moves: FileChange[];
  staysBehind: { path: string; reason: string }[];
  warnings: string[];
  bytes: number;
  repo: string;
  branch: string | null;
  /** False for a plain folder, or a repo with no commit. */
  hasHistory: boolean;
  agent: AgentName;
  sessionId: string | null;
  isLive: boolean;
  /** Every session that moves. The three fields above are the first's. */
  sessions: MovingSession[];
  sessionsStaying: StayingSession[];
  host: string | null;
  provider: ProviderName | null;
  /** The hosts to try next, if `host` is unreachable or full. */
  fallback: string[];
  /** The host keeps the key while the agent works, and so can resume the agent at boot. */
  keepsKey: boolean;
  /** The session's own files, and the user's instructions, skills and memory. */
  sessionFiles: string[];
  userFiles: string[];
  /** The other folders that the agent works in, which move too and come home. */
  extraFolders: { path: string; files: number; bytes: number }[];
  variables: string[];
  /** The hooks, MCP servers, plugins and the like that come along, and those that won't be there. */
  carried: SetupItem[];
  gaps: SetupGap[];
  programs: ProgramView[];
  missingVariables: MissingVariable[];
  approvals: string;
  setup: string | null;
  size: SizeName;
  sizeEnforced: boolean;
  deadlineSeconds: number;
  /** How long a choice waits for the user. Null is for ever. */
  patienceSeconds: number | null;
  /** Who pays for the tokens. */
  auth: AuthMode;
  platform: Platform | null;
  usdPerHour: number;
  /** Null with no budget. */
  mostUsd: number | null;
  budgetUsd: number | null;
  network: NetworkPolicy;
  /** Null if the agent may not push. */
  push: PushTarget | null;
  /** The names of the places to which the host will send notifications. */
  notifies: string[];
}
