import { LidhopError } from '../../../shared/model/errors';
import { shellQuote } from '../../../shared/text/shell-quote';
import type { HostKey } from '../questions';

const LOCAL_NETWORK_HINT =
  'If the server is on your local network, macOS may be blocking it. Open System Settings → Privacy & Security → Local Network, and allow Lidhop, or your terminal for a command. Work on the host is safe.';

/** macOS answers an app that may not use the local network as if there were no route. */
export function unreachable(destination: string, reason: string, platform: string = process.platform): LidhopError {
  const mayBeBlocked = platform === 'darwin' && /EHOSTUNREACH|No route to host/.test(reason);
  const hint = mayBeBlocked ? LOCAL_NETWORK_HINT : undefined;
  return new LidhopError('host_unreachable', `Can’t reach ${destination}: ${reason}`, hint);
}

export const unknownKey = ({ host, type, fingerprint }: HostKey): LidhopError =>
  new LidhopError('host_key_unknown', `The key of ${host} is not known. Its ${type} fingerprint is ${fingerprint}.`);

export const changedKey = (host: string): LidhopError =>
  new LidhopError(
    'host_key_changed',
    `The key of ${host} is not the one in known_hosts, or was revoked. Someone may be in between.`,
    `If you know that the server was reinstalled, run: ssh-keygen -R ${shellQuote(host)}`,
  );
