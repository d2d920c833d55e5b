import { LidhopError } from '../../../shared/model/errors';
import { shellQuote } from '../../../shared/text/shell-quote';
import type { HostKey } from '../questions';

export const unreachable = (destination: string, reason: string): LidhopError =>
  new LidhopError('host_unreachable', `Can’t reach ${destination}: ${reason}`);

export const unknownKey = ({ host, type, fingerprint }: HostKey): LidhopError =>
  new LidhopError('host_key_unknown', `The key of ${host} is not known. Its ${type} fingerprint is ${fingerprint}.`);

export const changedKey = (host: string): LidhopError =>
  new LidhopError(
    'host_key_changed',
    `The key of ${host} is not the one in known_hosts, or was revoked. Someone may be in between.`,
    `If you know that the server was reinstalled, run: ssh-keygen -R ${shellQuote(host)}`,
  );
