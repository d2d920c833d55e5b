import type { AgentName } from '../model/agents';
import type { Leftover } from '../model/leftovers';
import type { Question } from '../model/question';
import type { FileChange } from '../model/tree';

// Scripts depend on these names: add, never rename.

/** One of the sessions that were handed off. */
export interface ReturnedSessionView {
  agent: AgentName;
  /** The conversation to go on with. This is `handedOffId`, unless there are two or the sandbox began a new one. */
  sessionId: string;
  handedOffId: string;
  resumeCommand: string;
  /** Set when the user also talked to the session here. That conversation keeps `handedOffId`. */
  localResumeCommand: string | null;
  /** What the agent was waiting to be told. It asks again when it goes on. */
  question: Question | null;
  /** It was working when it was brought home. */
  wasInterrupted: boolean;
  /** A terminal follows the session, and reopens it by itself. */
  isFollowed: boolean;
  summary: string | null;
  /** The folder with what the local agent wrote by itself after the last checkpoint. */
  setAside: string | null;
}

export interface ReturnResult {
  id: string;
  applied: boolean;
  branch: string | null;
  mergeCommand: string | null;
  resumeCommand: string | null;
  files: FileChange[];
  conflicts: string[];
  /** The conflicts that can't be marked in the file, as when it is binary or one side deleted it. The laptop's version stays. */
  unmergeable: string[];
  /** The files in which taking the sandbox's side overwrites a change that was made here. */
  changedOnBothSides: string[];
  /** Where the agent's own commits are kept. */
  refs: string[];
  warnings: string[];
  summary: string | null;
  /** Set when the local conversation also went on. That one keeps the old id; `resumeCommand` opens the sandbox's. */
  localResumeCommand: string | null;
  /** The sandbox's other conversations, such as the one from before a /clear. */
  otherResumeCommands: string[];
  /** The resume commands above are the first one's. */
  sessions: ReturnedSessionView[];
  /** The first of the sessions' open questions. */
  question: Question | null;
  /** How many of the agent's commits are now on the branch. */
  commits: number;
  /** The agent's worktrees that came back with the repo. */
  worktrees: string[];
  /** Nothing is left in the sandbox, and its agent has ended. */
  home: boolean;
  leftInSandbox: Leftover[];
  /** What the agent made there that git ignores, which never comes home. */
  ignoredInSandbox: string[];
  /** A key for each warning that the user is asked about. A warning keeps its key when details in its text change. */
  warningKeys: string[];
}

export interface UndoResult {
  /** The sandbox whose return was undone. */
  id: string | null;
  /** The undo's own entry in the history. */
  entry: string;
  files: FileChange[];
  warnings: string[];
  /** `lidhop back` can apply the work again. */
  canReturnAgain: boolean;
}

export interface HistoryView {
  id: string;
  kind: 'return' | 'undo';
  at: string;
  sandbox: string | null;
  files: FileChange[];
  repo: string;
  /** False if the return or the undo was interrupted. */
  finished: boolean;
  /** A return that is not in effect now. */
  undone: boolean;
  /** For an undo, the earliest entry that it reversed. */
  undid: string | null;
}

export interface RepoHistory {
  repo: string;
  /** Newest first. */
  entries: HistoryView[];
}
