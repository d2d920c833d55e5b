// The part of an agent's definition that puts a session back on the laptop.
import type { Permissions } from '../../shared/model/agents';
import type { AgentStep } from '../../shared/rules/repeated-steps';
import type { Bytes } from '../system/run';
import type { SessionPlace } from './session-place';

/** A session's files as one checkpoint has them. */
export interface SessionSnapshot {
  checkpointId: string;
  /** Each file's size, by name. */
  sizes: Record<string, number>;
  read(name: string, start?: number): Bytes;
}

export interface ReturnedWorktree {
  path: string;
  /** Null unless the worktree has a branch of its own here. */
  branch: string | null;
}

/** A session on its way back to the laptop. What `remote` holds is not trusted. */
export interface ReturningSession<Snapshot extends SessionSnapshot = SessionSnapshot> {
  place: SessionPlace;
  /** What the session was allowed to do before it left. */
  permissions: Permissions;
  handedOff: Snapshot;
  /** What both ends went on from: `handedOff`, or what an earlier return of the same handoff brought. */
  common: Snapshot;
  local: Snapshot;
  remote: Snapshot;
  /** The sandbox's key could not read what the laptop's account had encrypted. */
  hasForeignItems: boolean;
  worktrees: ReturnedWorktree[];
  /** What the agent is told with its next request: that it is home. */
  notice: string;
  /** What is added to the title of each conversation, if the two ends' are both kept. */
  labels: { local: string; remote: string };
  isSame(first: Snapshot, second: Snapshot, name: string): boolean;
  /** Whether the file in `later` begins with all of the file in `earlier`. */
  onlyGrew(earlier: Snapshot, later: Snapshot, name: string): Promise<boolean>;
  /** Replaces a file on the laptop, whole or not at all. */
  writeFile(path: string, bytes: Bytes): Promise<void>;
  /** Saves, for the user to read, what the laptop had of a file and the sandbox's version lacks. */
  setAside(name: string, bytes: Bytes): Promise<void>;
}

/**
 * - keep: the laptop has all there is.
 * - replace: the sandbox's conversation goes on from the laptop's.
 * - supersede: the same, but the local agent also went on by itself. What it wrote is set aside.
 * - fork: the user talked to the session here too.
 */
export type SessionMove = 'keep' | 'replace' | 'supersede' | 'fork';

/** How a session from a sandbox is put back on the laptop. */
export interface SessionImport {
  planImport(session: ReturningSession): Promise<SessionMove>;
  /** The calls in one end's conversation that had not ended at the handoff. */
  stepsSince(session: ReturningSession, end: 'local' | 'remote'): Promise<AgentStep[]>;
  /** Writes the session's own files and no others. Returns the id that the sandbox's conversation has here. */
  importSession(session: ReturningSession, move: SessionMove): Promise<string>;
}

/** How a session is opened again on the laptop. */
export interface SessionResume {
  /** `launchArguments` are those that the agent's program was started with, if the caller knows them. */
  resumeCommand(place: SessionPlace, permissions: Permissions, launchArguments?: readonly string[]): string[];
  /** The arguments that matter to `resumeCommand`, of the process that has the session open. Undefined if none has. */
  launchArgumentsOf(place: SessionPlace): Promise<string[] | undefined>;
  /** What is safe to take from permissions that only a host vouches for. */
  withoutFullAccess(permissions: Permissions): Permissions;
  /** The resume command names the session's folder itself, so it can be run from anywhere. */
  resumeCommandNamesFolder: boolean;
}
