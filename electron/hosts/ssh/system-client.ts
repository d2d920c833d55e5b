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

/** Runs a command through the user's own `ssh`. */
export async function runOverSystem(
  settings: SshSettings,
  command: string,
  questions: SshQuestions,
  scratchFolder: string,
  signal: AbortSignal,
): Promise<RunningCommand> {
  let declined: HostKey | undefined;
  const askpass = await startAskpass(scratchFolder, async (prompt) => {
    const key = hostKeyIn(prompt);
    // "Touch your security key" is only a notice, which ssh takes down itself.
    if (!key) return /^Confirm user presence/.test(prompt) ? null : questions.secret(prompt.trim());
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
  // Once the host speaks there is nothing more to ask.
  pipe.readable.once('data', () => void askpass.close()).pause();
  const ended = pipe.exit.then(async ({ code, stderr }) => {
    await askpass.close();
    return code === SSH_FAILED ? explain(settings, stderr, declined) : stderr;
  });
  return { ...pipe, ended };
}
