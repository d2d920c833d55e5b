import type { AgentJob, AgentRequest, TurnEnd } from '../sandbox-agent';

/** What one Claude Code process is doing. */
export interface ProcessState {
  /** Undefined before its first turn. `waiting` is for something that only its own UI can answer. */
  turn: 'working' | 'waiting' | TurnEnd | undefined;
  /** `awaited` is anything but a shell command, such as a subagent. Its end starts another turn. */
  background: 'none' | 'commands' | 'awaited';
  requests: readonly AgentRequest[];
}

/** A session is open in one process at a time: one that speaks the protocol, or the terminal UI. */
export interface ClaudeProcess {
  readonly job: AgentJob;
  readonly state: ProcessState;
  readonly isUi: boolean;
  /** After `busy` it can be tried again. A process that is `stuck` must be ended, and until then may still take the text. */
  instruct(text: string): Promise<'taken' | 'busy' | 'stuck'>;
  /** Resolves after its exit, once all that it did has been read. True if it took the last instruction after all. */
  readonly finished: Promise<boolean>;
}
