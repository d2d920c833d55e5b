import { isIPv6 } from 'node:net';
import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { logIgnored } from '../../system/debug-log';
import { expandHome, lstatIfExists, readText, writePrivateFile } from '../../system/files';
import { run } from '../../system/run';

const SYSTEM_CONFIG = '/etc/ssh/ssh_config';
const DEFAULT_KEYS = ['id_ed25519', 'id_ecdsa', 'id_rsa'];

export interface SshTarget {
  /** An ssh_config alias, `user@host` or `ssh://user@host:port`. */
  destination: string;
  identity: string | null;
}

export function checkDestination(destination: string): void {
  const isUrl = destination.startsWith('ssh://');
  const hostAndPort = destination.replace(/^(?:ssh:\/\/)?(?:[^\s/-][^\s/]*@)?/, '');
  const host = isUrl ? hostAndPort.replace(/(?::\d{1,5})?\/?$/, '').replace(/^\[(.*)\]$/, '$1') : hostAndPort;
  if (/^\w[\w.+-]*$/.test(host) || isIPv6(host)) return;
  const hint = 'Give an alias from ~/.ssh/config, user@host, or with a port ssh://user@host:2222.';
  throw new LidhopError('usage', `"${destination}" is not an SSH destination.`, hint);
}

function passwordFileHome(): string | undefined {
  try {
    return userInfo().homedir;
  } catch (error) {
    logIgnored('find the user in the password file')(error);
    return undefined;
  }
}

/**
 * OpenSSH takes `~` from the password file. Where $HOME differs, this config leads it there instead, and unlike
 * flags it also reaches the `ssh` that a ProxyJump starts.
 */
async function homeConfigFlags(scratchFolder: string): Promise<string[]> {
  if (passwordFileHome() === homedir()) return [];
  const inSsh = (name: string): string => `"${join(homedir(), '.ssh', name).replace(/["\\]/g, '\\$&')}"`;
  const lines = [
    `Include ${inSsh('config')}`,
    'Host *',
    `UserKnownHostsFile ${inSsh('known_hosts')}`,
    ...DEFAULT_KEYS.map((name) => `IdentityFile ${inSsh(name)}`),
  ];
  // ssh refuses to include a file that belongs to another user, and in a user namespace root's files look like that.
  if ((await lstatIfExists(SYSTEM_CONFIG))?.uid === 0) lines.push(`Include ${SYSTEM_CONFIG}`);
  const file = join(scratchFolder, 'ssh_config');
  const text = `${lines.join('\n')}\n`;
  if ((await readText(file)) !== text) await writePrivateFile(file, text);
  return ['-F', file];
}

/** What the user's own `ssh` would do for a destination. */
export class SshSettings {
  private constructor(
    readonly target: SshTarget,
    /** What to pass to `ssh` to get these settings. */
    readonly flags: string[],
    private readonly lines: [string, string][],
  ) {}

  static async resolve(target: SshTarget, scratchFolder: string): Promise<SshSettings> {
    const flags = [...(await homeConfigFlags(scratchFolder)), ...(target.identity ? ['-i', target.identity] : [])];
    const { code, stdout, stderr } = await run('ssh', [...flags, '-G', '--', target.destination], {
      timeoutMs: 10_000,
    }).catch((error: unknown) => {
      throw hasCode(error, 'ENOENT')
        ? new LidhopError('host_unreachable', 'ssh is not installed here.', 'Install the OpenSSH client.')
        : error;
    });
    if (code !== 0) throw new LidhopError('bad_settings', `ssh can’t read its settings: ${stderr.trim()}`);
    const lines = [...stdout.toString().matchAll(/^(\S+) (.*?)\r?$/gm)];
    return new SshSettings(
      target,
      flags,
      lines.map(([, name = '', value = '']) => [name, value]),
    );
  }

  all(name: string): string[] {
    return this.lines.filter(([key, value]) => key === name && value !== 'none').map(([, value]) => value);
  }

  one(name: string): string | undefined {
    return this.all(name)[0];
  }

  isOn(name: string): boolean {
    return ['yes', 'true'].includes(this.one(name) ?? '');
  }

  /** Settings that list files give them on one line, unquoted. */
  files(name: string): string[] {
    return this.all(name)
      .flatMap((line) => line.split(/ (?=[/~]|[A-Z]:)/))
      .map(expandHome);
  }

  /** The name that the host has in known_hosts. */
  get knownName(): string {
    const host = this.one('hostname') ?? '';
    const port = this.one('port');
    return this.one('hostkeyalias') ?? (port === '22' ? host : `[${host}]:${port ?? ''}`);
  }

  get acceptsNewKeys(): boolean {
    return ['accept-new', 'false', 'no', 'off'].includes(this.one('stricthostkeychecking') ?? '');
  }
}
