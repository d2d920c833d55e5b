import { createHash, createHmac, randomBytes } from 'node:crypto';
import { appendFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { exists, makePrivateFolder, readText } from '../../system/files';
import { outputOf } from '../../system/run';
import type { HostKey } from '../questions';
import type { SshSettings } from './settings';

export interface KnownKey {
  /** `@revoked` or `@cert-authority`. */
  marker?: string;
  type: string;
  key: string;
}

export async function knownKeys(settings: SshSettings): Promise<KnownKey[]> {
  const files = [...settings.files('userknownhostsfile'), ...settings.files('globalknownhostsfile')];
  const outputs = await Promise.all(
    files.map(async (file) =>
      (await exists(file).catch(logIgnored('look for a known_hosts file')))
        ? outputOf('ssh-keygen', ['-F', settings.knownName, '-f', file])
        : undefined,
    ),
  );
  const lines = outputs.join('\n').matchAll(/^(?:(@\S+)\s+)?[^#\s]\S*[ \t]+(\S+)[ \t]+(\S+)/gm);
  return Array.from(lines, ([, marker, type = '', key = '']) => ({ marker, type, key }));
}

export function describeKey(host: string, key: Buffer): HostKey {
  const fingerprint = `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
  return { host, type: key.toString('latin1', 4, 4 + key.readUInt32BE(0)), fingerprint };
}

export async function rememberKey(settings: SshSettings, key: Buffer): Promise<void> {
  const [file] = settings.files('userknownhostsfile');
  if (!file) return;
  const salt = randomBytes(20);
  const hashed = `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(settings.knownName).digest('base64')}`;
  const name = settings.isOn('hashknownhosts') ? hashed : settings.knownName;
  const needsBreak = /[^\n]$/.test((await readText(file)) ?? '');
  await makePrivateFolder(dirname(file));
  await appendFile(
    file,
    `${needsBreak ? '\n' : ''}${name} ${describeKey(name, key).type} ${key.toString('base64')}\n`,
    { mode: 0o600 },
  );
}
