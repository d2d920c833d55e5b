import { type AgentName, type Permissions, sessionIdSchema } from '../../shared/model/agents';
import type { SideFile } from '../../shared/model/side-file';
import type { Spec } from '../../shared/model/spec';
import type { AgentEvent } from '../../shared/model/warden-state';
import type { Layout } from '../../shared/protocol/calls';
import type { Row } from '../system/json-rows';
import type { Bytes } from '../system/run';
import type { FenceCommands } from './hook-file';
import type { CommandResult } from './rehearsal';

/** Side files are named by what they are, since each end keeps them in its own place. Only sessions come back. */
export const SESSION_PREFIX = 'session/';
export const AGENT_HOME_PREFIX = 'agent/';
export const HOME_PREFIX = 'home/';

const LATER_SESSIONS = 'later-sessions';

/** Where a checkpoint has the files of a session that was begun in the sandbox, under their usual names. */
export const laterSessionFolder = (id: string): string => `${LATER_SESSIONS}/${id}`;

export function splitLaterSessionName(fullName: string): { id: string; name: string } | undefined {
  const [folder, id = '', ...rest] = fullName.split('/');
  return folder === LATER_SESSIONS && sessionIdSchema.safeParse(id).success ? { id, name: rest.join('/') } : undefined;
}

export const isSessionFile = (name: string): boolean =>
  name.startsWith(SESSION_PREFIX) || splitLaterSessionName(name) !== undefined;

/** How many sessions are looked at to find the repos that an agent is used in. */
export const RECENT_SESSIONS = 40;

/** Where a session is, at one end. */
export interface SessionPlace {
  /** The agent's own folder, such as ~/.claude. */
  home: string;
  repo: string;
  cwd: string;
  id: string;
}

export type Activity = 'working' | 'idle' | 'waiting';

export interface FoundSession {
  agent: AgentName;
  id: string;
  cwd: string;
  /** Null when no process has it open. */
  activity: Activity | null;
  updatedAt: number;
}

/** How an agent stores a session. Used at both ends. */
export interface SessionFormat {
  files(place: SessionPlace): Promise<SideFile[]>;
  /** Where a named side file belongs, or null if the name is not one of this agent's. */
  locate(place: SessionPlace, name: string): Promise<string | null>;
  transcriptName(names: readonly string[], id: string): string | undefined;
  /** The command that was running when the transcript ends, if one was. */
  cutOffCommand(transcript: string): Promise<string | null>;
}

export async function findTranscript(format: SessionFormat, place: SessionPlace): Promise<string | undefined> {
  const files = await format.files(place);
  const name = format.transcriptName(
    files.map((file) => file.name),
    place.id,
  );
  return files.find((file) => file.name === name)?.path;
}

export interface SessionFacts {
  permissions: Permissions;
  settings: Spec['agentSettings'];
  model: string | null;
  /** Of the CLI that wrote the transcript. */
  version: string | null;
  /** Plan or read-only mode, in words, if the session is in one. */
  restriction: string | null;
  mcpServers: string[];
  extraFolders: string[];
  warnings: string[];
}

/** What the agents call Lidhop's MCP server. */
export const MCP_NAME = 'lidhop';

export interface McpServer {
  command: string[];
  env: Record<string, string>;
}

/** A session's transcript as it was handed off and as it came back, and the worktrees that came with it. */
export interface WorktreeSides {
  handedOff: Bytes;
  returned: Bytes;
  worktrees: ReturnedWorktree[];
}

export interface ReturnedWorktree {
  path: string;
  /** Null unless the worktree has a branch of its own here. */
  branch: string | null;
}

/** An agent as the laptop deals with it. */
export interface LocalAgent extends SessionFormat {
  home(): string;
  /** The folder whose entries change as sessions open, close or change what they are doing. */
  recordsFolder(): string;
  /** Adds the fence's hooks to the user's own settings. Null removes them. */
  setFence(commands: FenceCommands | null): Promise<void>;
  /** Adds Lidhop's MCP server to the user's own settings. Null removes it. */
  setMcpServer(server: McpServer | null): Promise<void>;
  /** Why the fence would not hold this session, if it wouldn't. */
  fenceGap(place: SessionPlace, commands: FenceCommands): Promise<string | null>;
  /** From the agent's own records, never from process names. */
  liveSessions(): Promise<FoundSession[]>;
  /** Sessions that were started in or under `root`, newest first. */
  storedSessions(root: string): AsyncIterable<FoundSession>;
  /** The folders that its latest sessions were started in. */
  recentFolders(): Promise<string[]>;
  /** The user's instructions, skills and memory, and whatever else the session needs but doesn't own. */
  userFiles(place: SessionPlace, mainRepo: string): Promise<SideFile[]>;
  /** With no transcript, the user's defaults for a new session. `earlier` is what it had at its last handoff. */
  facts(place: SessionPlace, transcript: string | undefined, earlier?: Permissions): Promise<SessionFacts>;
  /** Fails if `end` is known not to work. */
  checkCanEnd(place: SessionPlace): Promise<void>;
  /** Ends the session's agent, if it has one, and waits until it has gone. */
  end(place: SessionPlace): Promise<void>;
  /** Makes a session that `end` closed resumable again. */
  reopen(place: SessionPlace): Promise<void>;
  /** As opposed to the bookkeeping that an agent writes as it exits. */
  isConversation(row: Row): boolean;
  /** Whether a file that is new to the laptop, and starts with `firstRow`, is part of this session. */
  acceptsNewFile(place: SessionPlace, name: string, firstRow: Row | undefined): Promise<boolean>;
  /** Where the API encrypts parts of a conversation for one account: the word that marks them, and rows without them. */
  accountBound?: { mark: string; removeFrom(rows: Bytes): AsyncGenerator<Buffer> };
  /** The row that, appended to a transcript, gives the session its old permissions and folder back. */
  restoreSettingsRow(place: SessionPlace, permissions: Permissions, lastRow: Row | undefined): Row;
  /** For an agent that ties a session to a worktree: the rows that tie it to the right folder here. */
  worktreeRows?(place: SessionPlace, sides: WorktreeSides): Promise<Row[]>;
  resumeCommand(place: SessionPlace, permissions: Permissions): string[];
}

export interface Launch {
  spec: Spec;
  layout: Layout;
  cwd: string;
  modelUrl: string;
  placeholderKey: string;
  /** The environment that it starts in. */
  env: NodeJS.ProcessEnv;
  /** What its program prints for `--help`, since releases differ in their flags. */
  help: string;
  /** Starts its own terminal UI instead, with a first prompt or none. */
  terminal?: { prompt: string | null };
}

export interface Start {
  args: string[];
  env: Record<string, string>;
  skipsApprovals: boolean;
  /** The repo's settings that are overridden, in words. */
  overridden: string[];
}

/** What one line of an agent's output said. */
export interface Reading {
  events?: AgentEvent[];
  sessionId?: string;
  /** What it needed an approval for. */
  denied?: string;
  /** How a tool call ended. */
  result?: CommandResult;
  finished?: { failure: string | null };
}

/** An agent as the keeper runs it. It reads its prompt from standard input. */
export interface HeadlessAgent extends SessionFormat {
  /** Writes its settings, and returns how to start it. */
  prepare(launch: Launch): Promise<Start>;
  /** Tries the repo's hooks that a rehearsal's commands would not reach. Fails if one would keep the agent from working. */
  tryHooks(launch: Launch): Promise<{ hasHooks: boolean; warnings: string[] }>;
  read(line: string): Reading;
  /** The other sessions in its folder, apart from those that the one at `place` needs or started. */
  laterSessions(place: SessionPlace): Promise<string[]>;
  /** The session that its terminal UI, which was started at `since`, has open now. */
  openSession(place: SessionPlace, since: number): Promise<string | undefined>;
  /** What it has done in its terminal UI, from the rows that its transcript has gained. No activity means no news. */
  observe(place: SessionPlace, rows: readonly Row[]): Promise<{ events: AgentEvent[]; activity?: Activity }>;
}
