// The part of an agent's definition that the keeper uses.
import type { Spec } from '../../shared/model/spec';
import type { AgentEvent } from '../../shared/model/warden-state';
import type { Layout } from '../../shared/protocol/keeper-calls';
import type { CommandResult } from './rehearsal';
import type { Activity, SessionPlace } from './session-place';

/** What the keeper knows as it starts an agent. */
export interface LaunchContext {
  spec: Omit<Spec, 'sessionId'>;
  /** The session to resume. Null begins a new one. */
  sessionId: string | null;
  layout: Layout;
  cwd: string;
  modelUrl: string;
  placeholderKey: string;
  /** The environment that the agent starts in. */
  env: NodeJS.ProcessEnv;
  /** What the agent's program prints for `--help`, since releases differ in their flags. */
  help: string;
  /** Asks for the agent's own terminal UI, with a first prompt or none. Otherwise it reads a prompt from standard input. */
  terminal?: { prompt: string | null };
}

/** How to start an agent's program. */
export interface AgentCommand {
  args: string[];
  env: Record<string, string>;
  skipsApprovals: boolean;
  /** The repo's settings that are overridden, in words. */
  overridden: string[];
}

/** What one line of a headless agent's output said. */
export interface ParsedLine {
  events?: AgentEvent[];
  sessionId?: string;
  /** What the agent needed an approval for. Empty if the line doesn't say. */
  denied?: string;
  /** How a tool call ended. */
  result?: CommandResult;
  finished?: { failure: string | null };
}

/** What an agent has done in its terminal UI since the last poll. */
export interface TerminalUpdate {
  /** The session that is open now. The user can open another, as with /clear. */
  sessionId: string;
  events: AgentEvent[];
  /** Undefined if nothing shows a change. */
  activity?: Activity;
}

export interface TerminalObserver {
  poll(): Promise<TerminalUpdate>;
}

/** An agent as the keeper runs it. */
export interface SandboxAgent {
  /** Writes the agent's settings, and returns how to start it. */
  prepareLaunch(launch: LaunchContext): Promise<AgentCommand>;
  /** Tries the repo's hooks that a rehearsal's commands would not reach. Fails if one would keep the agent from working. */
  tryHooks(launch: LaunchContext): Promise<{ hasHooks: boolean; warnings: string[] }>;
  parseLine(line: string): ParsedLine;
  /** The other sessions in the agent's folder, apart from those that the one at `place` needs or started. */
  laterSessions(place: SessionPlace): Promise<string[]>;
  /** Called before the terminal UI starts, so that nothing older is reported. The UI reports nothing by itself. */
  observeTerminal(place: SessionPlace): Promise<TerminalObserver>;
}
