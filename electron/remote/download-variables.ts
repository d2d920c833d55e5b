// The host's proxy, mirror and certificate settings. They may hold a password, so they never go into a sandbox or a log.
import { DOWNLOAD_VARIABLES } from '../../shared/rules/host-setup';
import type { Variables } from '../../shared/rules/proxy-choice';
import { SECOND } from '../../shared/text/quantities';
import { logIgnored } from '../system/debug-log';
import { readText } from '../system/files';
import { loginEnvironment } from './login-env';

const WANTED = new RegExp(`^(?:${DOWNLOAD_VARIABLES})$`, 'i');
/** They are asked for at every connection. */
const FRESH_MS = 10 * SECOND;

/** /etc/environment, as PAM reads it. Only some SSH servers pass it on. */
export function parseEnvironmentFile(text: string): Variables {
  const lines = text.matchAll(/^[ \t]*(?:export[ \t]+)?(\w+)=(?:"(.*?)"|'(.*?)'|([^\s#]*))/gm);
  return Object.fromEntries(Array.from(lines, ([, name = '', ...values]) => [name, values.find(Boolean)]));
}

async function read(hostFolder: string): Promise<Variables> {
  const [file, login] = await Promise.all([
    readText('/etc/environment').catch(logIgnored('read /etc/environment')),
    loginEnvironment(hostFolder),
  ]);
  const all = [parseEnvironmentFile(file ?? ''), process.env, login].flatMap((source) => Object.entries(source));
  return Object.fromEntries(all.filter(([name, value]) => value && WANTED.test(name)));
}

let latest: { variables: Promise<Variables>; readAt: number } | undefined;

export function downloadVariables(hostFolder: string): Promise<Variables> {
  if (!latest || performance.now() - latest.readAt > FRESH_MS)
    latest = { variables: read(hostFolder), readAt: performance.now() };
  return latest.variables;
}
