import { LidhopError } from '../../../shared/model/errors';
import { commandPipe } from '../../system/command-pipe';
import type { HostKey, SshQuestions } from '../questions';
import type { RunningCommand } from '../shell';
import { startAskpass } from './askpass';
import { changedKey, unknownKey, unreachable } from './errors';
import type { SshSettings } from './settings';

// Whatever the user's config says for their own logins, this connection carries one pipe and lends the host nothing.
const OPTIONS = [
  'ClearAllForwardings=yes',
  'ForwardAgent=no',
  'ForwardX11=no',
  'RemoteCommand=none',
  'PermitLocalCommand=no',
  'BatchMode=no',
  'LogLevel=ERROR',
];
const SSH_FAILED = 255;

function hostKeyIn(prompt: string): HostKey | undefined {
  const [, host, type = '', fingerprint = ''] =
    /authenticity of host '([^ ']+).*?(\S+) key fingerprint is:? (\w+:[\w+/:]+)/s.exec(prompt) ?? [];
  return host === undefined ? undefined : { host, type, fingerprint };
}

function explain(settings: SshSettings, stderr: string, declined: HostKey | undefined): LidhopError {
  const { destination } = settings.target;
  if (declined) return unknownKey(declined);
  if (/IDENTIFICATION HAS CHANGED|REVOKED HOST KEY/.test(stderr))
    return changedKey(/Host key for (\S+) has changed/.exec(stderr)?.[1] ?? settings.knownName);
  const reason = stderr.trim().split(/\r?\n/).slice(-3).join(' ');
  const isRefused = /Permission denied|Too many authentication failures/.test(stderr);
  return isRefused
    ? new LidhopError('auth_failed', `${destination} refused the login: ${reason}`)
    : unreachable(destination, reason);
}

/** Runs a command through the user's own `ssh`. Resolves once the host has answered, or `ssh` has ended. */
export async function runOverSystem(
  settings: SshSettings,
  command: string,
  questions: SshQuestions,
  scratchFolder: string,
  signal: AbortSignal,
): Promise<{ command: RunningCommand; isLoggedIn: boolean }> {
  let declined: HostKey | undefined;
  let isSecretRefused = false;
  const askpass = await startAskpass(scratchFolder, async (prompt) => {
    const key = hostKeyIn(prompt);
    // "Touch your security key" is only a notice, which ssh takes down itself.
    if (!key && /^Confirm user presence/.test(prompt)) return null;
    if (!key) {
      // ssh takes a refusal for a wrong password, and asks again.
      if (isSecretRefused) return null;
      isSecretRefused = true;
      const secret = await questions.secret(prompt.trim());
      isSecretRefused = secret === null;
      return secret;
    }
    if (await questions.trustHostKey(key)) return 'yes';
    declined = key;
    return 'no';
  });
  const options = [...OPTIONS, `StrictHostKeyChecking=${settings.acceptsNewKeys ? 'accept-new' : 'ask'}`];
  const args = [
    ...settings.flags,
    '-T',
    '-e',
    'none',
    ...options.flatMap((option) => ['-o', option]),
    '--',
    settings.target.destination,
    command,
  ];
  const pipe = commandPipe('ssh', args, { ...process.env, ...askpass.env }, signal);
  const answered = new Promise<true>((resolve) => {
    pipe.readable.once('data', (chunk: Buffer) => {
      pipe.readable.pause().unshift(chunk);
      // Once the host has answered there is nothing more to ask.
      void askpass.close();
      resolve(true);
    });
  });
  const ended = pipe.exit.then(async ({ code, stderr }) => {
    await askpass.close();
    return code === SSH_FAILED ? explain(settings, stderr, declined) : stderr;
  });
  const isLoggedIn = await Promise.race([answered, ended.then((ending) => !(ending instanceof LidhopError))]);
  return { command: { ...pipe, ended }, isLoggedIn };
}
