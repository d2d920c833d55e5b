import { readFile } from 'node:fs/promises';
import { type AnyAuthMethod, Client, type ClientChannel, type ServerHostKeyAlgorithm, utils } from 'ssh2';
import { logDebug, logIgnored } from '../../system/debug-log';
import { unlessMissing } from '../../system/files';
import type { SshQuestions } from '../questions';
import type { RunningCommand } from '../shell';
import { changedKey, unknownKey, unreachable } from './errors';
import { describeKey, type KnownKey, rememberKey } from './known-hosts';
import type { SshSettings } from './settings';

const HOST_KEY_ALGORITHMS: ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
];
const NEEDS_OPENSSH = [
  'proxyjump',
  'proxycommand',
  'certificatefile',
  'knownhostscommand',
  'controlpath',
  'pkcs11provider',
  'bindaddress',
  'bindinterface',
  'revokedhostkeys',
];

/** ssh2 knows nothing of proxies, certificates or shared connections. */
export function libraryCanConnect(settings: SshSettings, known: readonly KnownKey[]): boolean {
  return !NEEDS_OPENSSH.some((name) => settings.one(name)) && known.every(({ marker }) => marker !== '@cert-authority');
}

/** The ways to log in that need no question: the SSH agent, and keys with no passphrase. */
async function silentLogins(settings: SshSettings): Promise<AnyAuthMethod[]> {
  const username = settings.one('user') ?? '';
  const files = await Promise.all(
    settings
      .files('identityfile')
      .map((file) => unlessMissing(readFile(file)).catch(logIgnored('read an SSH key file'))),
  );
  const keys = files.flatMap((key): AnyAuthMethod[] =>
    key && !(utils.parseKey(key) instanceof Error) ? [{ type: 'publickey', username, key }] : [],
  );
  const agent =
    settings.isOn('identitiesonly') || settings.one('identityagent') ? undefined : process.env.SSH_AUTH_SOCK;
  return agent ? [...keys, { type: 'agent', username, agent }] : keys;
}

async function verifyKey(
  settings: SshSettings,
  known: readonly KnownKey[],
  key: Buffer,
  questions: SshQuestions,
): Promise<void> {
  const matches = known.filter((entry) => entry.key === key.toString('base64'));
  if (matches.some(({ marker }) => marker === '@revoked')) throw changedKey(settings.knownName);
  if (matches.length > 0) return;
  if (known.some(({ marker }) => !marker)) throw changedKey(settings.knownName);
  const described = describeKey(settings.knownName, key);
  if (!settings.acceptsNewKeys && !(await questions.trustHostKey(described))) throw unknownKey(described);
  await rememberKey(settings, key);
}

function asCommand(client: Client, channel: ClientChannel): RunningCommand {
  let stderr = '';
  channel.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-2000);
  });
  const ended = new Promise<string>((resolve) => channel.once('close', () => resolve(stderr)));
  return { readable: channel, writable: channel, close: () => client.destroy(), ended };
}

/** Runs a command over ssh2. Null where OpenSSH may still get in: by a passphrase, a password or a newer cipher. */
export async function runOverLibrary(
  settings: SshSettings,
  known: readonly KnownKey[],
  command: string,
  questions: SshQuestions,
  signal: AbortSignal,
): Promise<RunningCommand | null> {
  const logins = await silentLogins(settings);
  if (logins.length === 0) return null;
  signal.throwIfAborted();
  const isKnown = (algorithm: string): boolean =>
    known.some(({ type }) => type === algorithm.replace(/^rsa-.*/, 'ssh-rsa'));
  const client = new Client();
  signal.addEventListener('abort', () => client.destroy());

  return new Promise((resolve, reject) => {
    let accepted: Buffer | undefined;
    const hostVerifier = (key: Buffer, answer: (isValid: boolean) => void): void => {
      // ssh2 calls this again whenever a long connection changes its session keys.
      (accepted?.equals(key) ? Promise.resolve() : verifyKey(settings, known, key, questions)).then(
        () => {
          accepted = key;
          answer(true);
        },
        (error: Error) => {
          reject(error);
          answer(false);
        },
      );
    };
    client.on('error', (error) => {
      if (error.level === 'agent') return;
      if (error.level === 'client-socket' || error.level === 'client-dns')
        reject(unreachable(settings.target.destination, error.message));
      else {
        logDebug(`The SSH library could not log in to ${settings.target.destination}: ${error.message}`);
        resolve(null);
      }
      client.destroy();
    });
    client.once('close', () => resolve(null));
    client.once('ready', () => {
      client
        .setNoDelay(true)
        .exec(command, (error, channel) => (error ? client.destroy() : resolve(asCommand(client, channel))));
    });
    client.connect({
      host: settings.one('hostname'),
      port: Number(settings.one('port')),
      username: settings.one('user'),
      // The caller has its own timeout, which does not run while the user reads a fingerprint.
      readyTimeout: 0,
      authHandler: logins,
      hostVerifier,
      // Asked for a kind of key that known_hosts doesn't list, an honest server would look like a changed one.
      algorithms: { serverHostKey: [...HOST_KEY_ALGORITHMS].sort((a, b) => Number(isKnown(b)) - Number(isKnown(a))) },
    });
  });
}
