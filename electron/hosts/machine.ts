import type { RunningCommand, SshQuestions } from './ssh/types';

export interface ConnectionContext {
  /** Lidhop's own folder on the laptop. */
  home: string;
  questions: SshQuestions;
  /** Aborting it closes the connection. */
  signal: AbortSignal;
}

/** One machine: a server, this computer, or a cloud's VM. Everything above the pipe that it gives is written once. */
export interface Backend {
  /** Its pipe is only known to carry lines of text. */
  isText?: boolean;
  /** Runs a POSIX shell script on the host. */
  runScript(script: string, surroundings: ConnectionContext): Promise<RunningCommand>;
}
