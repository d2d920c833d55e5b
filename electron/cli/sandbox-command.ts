// The commands that work both on the laptop and on a host are written against this. They never import the engine.
import type { LogEntry, WardenState } from '../../shared/model/warden-state';
import type { SandboxView } from '../../shared/view/views';
import type { WardenLink } from '../client/link';
import type { Definition } from './definition';

export interface FoundSandbox {
  link: WardenLink;
  viewAfter(change: Promise<WardenState>): Promise<SandboxView>;
  /** As its warden has it now. */
  view(): Promise<SandboxView>;
  /** As `view`, and on the laptop also fetches the latest checkpoint. */
  status(): Promise<SandboxView>;
  /** With `follow`, until no agent is working. It then returns how they ended. */
  readLog(follow: boolean, onEntry: (entry: LogEntry) => void): Promise<SandboxView | undefined>;
}

export interface SandboxContext {
  readonly wantsJson: boolean;
  /** Prints `value` with --json. Otherwise `show`, if there is one, puts it in words. */
  output<T>(value: T, show?: (value: T) => void): void;
  outputSandbox(view: SandboxView): void;
  listSandboxes(): Promise<SandboxView[]>;
  /** What `ls` says in place of an empty list. */
  whyNoSandboxes(): Promise<string>;
  sandboxIds(): Promise<string[]>;
  /** With no id: on the laptop the current repo's, and on a host the only one that has work. */
  sandbox(id: string | undefined): Promise<FoundSandbox>;
  /** Only the laptop has what a recovery needs. */
  recover?(id: string | undefined, prompt: string): Promise<void>;
}

export type SandboxCommand = Definition<SandboxContext>;
