import type { LidhopError } from '../../shared/model/errors';
import type { Pipe } from '../system/command-pipe';
import type { SshQuestions } from './questions';

export interface RunningCommand extends Pipe {
  /** Resolves when the command ends: with the end of its standard error, or with the reason why the connection failed. */
  ended: Promise<string | LidhopError>;
}

export interface ConnectionContext {
  /** Lidhop's own folder on the laptop. */
  home: string;
  questions: SshQuestions;
  /** Aborting this closes the connection. */
  signal: AbortSignal;
}

/** The way to run commands on one machine: a server, this computer, or a cloud's VM. */
export interface MachineShell {
  /** The pipe to a command is only known to carry lines of text, so bytes are sent as base64. */
  isText?: boolean;
  /** Runs a POSIX shell script on the machine. */
  runScript(script: string, connection: ConnectionContext): Promise<RunningCommand>;
}
