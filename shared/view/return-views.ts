import type { Leftover } from '../model/leftovers';
import type { FileChange } from '../model/tree';

// Scripts depend on these names: add, never rename.

export interface ReturnResult {
  id: string;
  applied: boolean;
  branch: string | null;
  mergeCommand: string | null;
  resumeCommand: string | null;
  files: FileChange[];
  conflicts: string[];
  /** Where the agent's own commits are kept. */
  refs: string[];
  warnings: string[];
  summary: string | null;
  /** Set when the local conversation also went on. That one keeps the old id; `resumeCommand` opens the sandbox's. */
  localResumeCommand: string | null;
  /** The sandbox's other conversations, such as the one from before a /clear. */
  otherResumeCommands: string[];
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
