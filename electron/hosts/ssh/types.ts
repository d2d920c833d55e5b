import type { LidhopError } from '../../../shared/model/errors';
import type { Pipe } from '../../system/command-pipe';

export interface HostKey {
  host: string;
  type: string;
  fingerprint: string;
}

/** How a connection asks the user. A front with nobody to ask answers false and null. */
export interface SshQuestions {
  trustHostKey(key: HostKey): Promise<boolean>;
  /** A passphrase, password or one-time code. */
  secret(prompt: string): Promise<string | null>;
}

export interface SshTarget {
  /** An ssh_config alias, `user@host` or `ssh://user@host:port`. */
  destination: string;
  identity: string | null;
}

export interface RunningCommand extends Pipe {
  /** Resolves when it ends, with its last words, or with the reason why the connection failed. */
  ended: Promise<string | LidhopError>;
}
