// What Lidhop needs to know about an agent. Each folder here has one definition, and registry.ts lists them.
import type { AgentName, Permissions } from '../../shared/model/agents';
import type { AuthMode, PlatformName } from '../../shared/model/payment';
import type { Question } from '../../shared/model/question';
import type { SideFile } from '../../shared/model/side-file';
import type { Spec } from '../../shared/model/spec';
import type { Row } from '../system/json-rows';
import type { AgentTerminal } from './agent-terminal';
import type { FenceCommands } from './hook-file';
import type { AgentLogin } from './login';
import type { RehearsalProtocol } from './rehearsal';
import type { SandboxAgent } from './sandbox-agent';
import type { SessionImport, SessionResume } from './session-import';
import type { AgentSetup, SetupRequest } from './setup';
import type { Activity, SessionPlace } from './session-place';

/** Side files are named by what they are, since each end keeps them in its own place. Only sessions come back. */
export const SESSION_PREFIX = 'session/';
export const AGENT_HOME_PREFIX = 'agent/';
export const HOME_PREFIX = 'home/';

/** How many sessions are read to find the repos that an agent is used in. */
export const RECENT_SESSIONS = 40;

/** What the agents call Lidhop's MCP server. */
export const MCP_NAME = 'lidhop';

export interface AgentDefinition
  extends SessionFormat, SessionImport, SessionResume, LaptopAgent, AgentTerminal, SandboxAgent {
  /** Lidhop installs packages with their scripts off, and then runs `installScript`, a path inside the package. */
  npmPackage: { name: string; installScript?: string };
  /** The variable in which the agent tells its commands the session's id. */
  sessionVariable: string;
  /** The files, in the agent's own folder or the user's home, that can hold a login. They never travel. */
  loginFiles: string[];
  /** Where in a repo the agent makes worktrees for its sessions, if it does. */
  worktreeFolder?: string;
  /** The repo's files that change how the agent runs. The `settings` among them may name other files, such as scripts. */
  repoFiles: { all: RegExp; settings: RegExp };
  /** What the user is told before a session goes on under an API key, if the agent would have asked them about that. */
  accountSwitchNote?: string;
  rehearsal: RehearsalProtocol;
  login: AgentLogin;
  /** The cloud platform that the session has run on, or that a new one would. */
  platformOf?(place: SessionPlace): Promise<PlatformName | undefined>;
}

/** How an agent stores a session. Used at both ends. */
export interface SessionFormat {
  /** An id becomes part of a path, so one that comes from a sandbox must pass this. The other members check it too. */
  isSessionId(id: string): boolean;
  /** Exports a session: all its files, under the names that they have in a checkpoint. */
  files(place: SessionPlace): Promise<SideFile[]>;
  /** Where a named side file belongs, or null if the name is not one of this agent's. */
  locate(place: SessionPlace, name: string): Promise<string | null>;
  /** The paths that change as the conversation goes on. A session that has none can't be resumed. */
  conversationFiles(place: SessionPlace): Promise<string[]>;
  /** The command that was running where the stored conversation ends, if one was. */
  cutOffCommand(place: SessionPlace): Promise<string | null>;
  /** The programs that the session's shell commands have lately run, without those that every Linux has. */
  programsRun(place: SessionPlace): Promise<string[]>;
  /** Waits until the conversation's latest turns hold `text`, or the time is up. */
  waitUntilRecorded(place: SessionPlace, text: string, milliseconds: number): Promise<void>;
}

/** A session on the laptop, as the agent's own records describe it. */
export interface LocalSession {
  agent: AgentName;
  id: string;
  cwd: string;
  /** Null when no process has the session open. Subagents at work count as `working`, and a server does not. */
  activity: Activity | null;
  updatedAt: number;
}

/** How a session is set up on the laptop, so that the sandbox can match it. */
export interface SessionFacts {
  permissions: Permissions;
  settings: Spec['agentSettings'];
  model: string | null;
  /** The version of the agent that wrote the session. */
  version: string | null;
  /** Plan or read-only mode, in words, if the session is in one. */
  restriction: string | null;
  mcpServers: string[];
  extraFolders: string[];
  warnings: string[];
  /** What may go wrong if the session goes on under another kind of account than it began with. */
  warningsByAuth?: Partial<Record<AuthMode, string>>;
}

/** It either may run `command`, or `resumes` a session. With `isCheap` it takes a small model, and not the user's. */
export type TrialTurn = { prompt: string; isCheap: boolean } & ({ command: string } | { resumes: string });

export interface McpServer {
  command: string[];
  env: Record<string, string>;
}

/** An agent as the laptop deals with it. */
export interface LaptopAgent {
  home(): string;
  /** The folder whose entries change as sessions open, close or change what they are doing. */
  recordsFolder(): string;
  /** Adds the fence's hooks to the user's own settings. Null removes them. */
  setFence(commands: FenceCommands | null): Promise<void>;
  /** Brings the hooks of an earlier release up to date. Hooks that the user has removed or turned off stay so. */
  upgradeFence(commands: FenceCommands): Promise<void>;
  /** Why the fence would not hold this session, if it wouldn't. */
  fenceGap(place: SessionPlace, commands: FenceCommands): Promise<string | null>;
  /** The JSON with which the fence denies a tool call and ends the turn. Without this, the fence exits with code 2. */
  toolDenial?(message: string): Row;
  /** For an agent whose hooks run in PowerShell on Windows, which turns the exit code 2 into 1: its denial as JSON. */
  windowsDenial?(step: 'tool' | 'prompt', message: string): Row;
  /** The arguments of one turn with no terminal, which may edit files. */
  trialArguments(turn: TrialTurn): string[];
  /** Adds Lidhop's MCP server to the user's own settings. Null removes it. */
  setMcpServer(server: McpServer | null): Promise<void>;
  /** The id of the session behind an MCP call, given the client's name and the call's `_meta`, if it is this agent's. */
  mcpCaller(client: string | undefined, metadata: unknown): Promise<string | undefined>;
  /** The open sessions, from the agent's own records and never from process names. */
  liveSessions(): Promise<LocalSession[]>;
  /** Sessions that were started in or under `root`, newest first. */
  storedSessions(root: string): AsyncIterable<LocalSession>;
  /** The folders that the agent's latest sessions were started in. */
  recentFolders(): Promise<string[]>;
  /** What the agent's own list calls the session, or else its first prompt. */
  titleOf(place: SessionPlace): Promise<string | undefined>;
  /** The user's instructions, skills and memory, and whatever else the session needs but doesn't own. */
  userFiles(place: SessionPlace, mainRepo: string): Promise<SideFile[]>;
  /** For a new session, these are the user's defaults. `earlier` is what the session had at its last handoff. */
  readFacts(place: SessionPlace, earlier?: Permissions): Promise<SessionFacts>;
  /** The rest of the user's set-up of the agent. It runs none of their programs. */
  readSetup(place: SessionPlace, request: SetupRequest): Promise<AgentSetup>;
  /** The files where users usually add a hook or a rule. They need not exist. */
  settingsFiles(place: SessionPlace): string[];
  /** What an open session is waiting to be told, if it is waiting. */
  openQuestion(place: SessionPlace): Promise<Question | null>;
  /** Fails if `end` is known not to work. */
  checkCanEnd(place: SessionPlace): Promise<void>;
  /** Ends the session's agent, if it has one, and waits until it has gone. */
  end(place: SessionPlace): Promise<void>;
  /** Makes a session that `end` closed resumable again. */
  reopen(place: SessionPlace): Promise<void>;
}
