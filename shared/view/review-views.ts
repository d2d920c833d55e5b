import type { FileChange } from '../model/tree';

/** What is compared: the sandbox's or the laptop's version with what was handed off, or the two with each other. */
export const COMPARISONS = ['sandbox', 'laptop', 'overwrite'] as const;
export type Comparison = (typeof COMPARISONS)[number];

export interface FileDiff {
  /** Null if the file is not there on that side. */
  bytesBefore: number | null;
  bytesAfter: number | null;
  kind: 'text' | 'binary' | 'too large';
  /** The unified diff's hunks, without the lines that name the file. */
  hunks: string;
}

export interface ChangeTotals {
  files: number;
  addedLines: number;
  removedLines: number;
  commits: number;
}

/** What a sandbox has done, as of the last checkpoint that reached this computer. */
export interface SandboxChanges {
  at: string;
  files: FileChange[];
  totals: ChangeTotals;
  /** The subjects of the latest commits, newest first. */
  commits: string[];
}
