// The part of an agent's definition that puts a session back on the laptop.
import type { Permissions } from '../../shared/model/agents';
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
  isSame(first: Snapshot, second: Snapshot, name: string): boolean;
  /** Whether the file in `later` begins with all of the file in `earlier`. */
  onlyGrew(earlier: Snapshot, later: Snapshot, name: string): Promise<boolean>;
  /** Replaces a file on the laptop, whole or not at all. */
  writeFile(path: string, bytes: Bytes): Promise<void>;
}

/** `keep`: the laptop has all there is. `replace`: the sandbox's conversation goes on from it. `fork`: both went on. */
export type SessionMove = 'keep' | 'replace' | 'fork';

/** How a session from a sandbox is put back on the laptop. */
export interface SessionImport {
  planImport(session: ReturningSession): Promise<SessionMove>;
  /** Writes the session's own files and no others. Returns the id that the sandbox's conversation has here. */
  importSession(session: ReturningSession, move: SessionMove): Promise<string>;
}

/** How a session is opened again on the laptop. */
export interface SessionResume {
  /** `launchArguments` are those that the agent's program was started with, if the caller knows them. */
  resumeCommand(place: SessionPlace, permissions: Permissions, launchArguments?: readonly string[]): string[];
  /** The resume command names the session's folder itself, so it can be run from anywhere. */
  resumeCommandNamesFolder: boolean;
}
