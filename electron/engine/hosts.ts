import { resolve } from 'node:path';
import { hasCode, LidhopError, messageOf } from '../../shared/errors';
import { type CloudHost, type Host, LOCAL } from '../../shared/host';
import type { Check } from '../../shared/protocol';
import { listSome } from '../../shared/quantities';
import { type AgentName, AGENTS } from '../../shared/spec';
import type { HostView } from '../../shared/views';
import { agentVersionHere } from '../agents/version';
import { checkDestination } from '../ssh/settings';
import { ignore } from '../system/async';
import { exists, expandHome } from '../system/files';
import { removeAccountKey, saveAccountKey } from './account-keys';
import type { Engine, Progress } from './engine';
import { removeStandby, reopenSession } from './handoff/settle';
import { cleanKey } from './keys';
import { changeHosts, findHost, type HostList, localHost, readHosts } from './store/hosts';
import { allRecords, forgetRecord, isAway, type SandboxRecord } from './store/records';

export async function listHosts({ home }: Engine): Promise<HostView[]> {
  const list = await readHosts(home);
  return [...list.hosts, localHost].map((host) => ({
    ...host,
    default: host.name === list.default,
    fallback: list.fallback.indexOf(host.name) + 1 || null,
  }));
}

export function checkHost(engine: Engine, host: Host, fetchesImage = false): Promise<Check[]> {
  return engine.links.to(host)('check', { isolation: host.isolation, image: host.image, fetchesImage });
}

/** With a key that is not saved yet. */
async function checkWithAccountKey({ home }: Engine, host: CloudHost, key: string): Promise<Check[]> {
  const [{ openProvider }, { checkAccount }] = await Promise.all([
    import('./clouds/account'),
    import('./clouds/checks'),
  ]);
  return checkAccount(host, await openProvider(home, host, key)).catch((error: unknown) => {
    if (!hasCode(error, 'not_signed_in')) throw error;
    throw new LidhopError(
      'not_signed_in',
      messageOf(error),
      'Nothing was saved. Take a key from the provider’s dashboard.',
    );
  });
}

/** Saves a cloud account's key once the provider has accepted it. Returns why it went into a file, if it did. */
export async function logIn(engine: Engine, host: CloudHost, pasted: string): Promise<string | null> {
  const key = cleanKey(null, pasted);
  await checkWithAccountKey(engine, host, key);
  return saveAccountKey(engine.home, host.name, key);
}

function requireFreeName({ hosts }: HostList, name: string): void {
  if (name === LOCAL || hosts.some((host) => host.name === name))
    throw new LidhopError('host_exists', `There is a host called "${name}" already.`);
}

/** A machine is saved only once a sandbox has really started on it. A cloud would bill for that, so its sign-in is enough. */
export async function addHost(
  engine: Engine,
  typed: Host,
  onChecks: (checks: Check[]) => void,
  pastedKey?: string,
): Promise<HostView & { checks: Check[]; warning: string | null }> {
  const host =
    typed.kind === 'ssh' && typed.identity ? { ...typed, identity: resolve(expandHome(typed.identity)) } : typed;
  if (host.kind === 'ssh') {
    checkDestination(host.destination);
    if (host.identity && !(await exists(host.identity)))
      throw new LidhopError('no_such_file', `There is no key file ${host.identity}.`);
  }
  requireFreeName(await readHosts(engine.home), host.name);

  const key = pastedKey === undefined ? undefined : cleanKey(null, pastedKey);
  const checks = await (host.kind === 'cloud' && key
    ? checkWithAccountKey(engine, host, key)
    : checkHost(engine, host, true));
  onChecks(checks);
  const failed = checks.filter((check) => check.status === 'fail');
  if (failed.length > 0) {
    const code = failed.every((check) => check.name === 'sandbox') ? 'isolation_unavailable' : 'host_missing_tool';
    const fixes = failed.map((check) => check.fix).join('\n');
    throw new LidhopError(
      code,
      `${host.kind === 'cloud' ? 'On this computer' : `On ${host.name}`}, ${failed.map((check) => check.detail).join('; ')}.`,
      `Once, ${host.kind === 'cloud' ? 'here' : 'on the host'}, and then add it again:\n${fixes}`,
    );
  }
  await changeHosts(engine.home, (list) => {
    requireFreeName(list, host.name);
    return { ...list, default: list.default ?? host.name, hosts: [...list.hosts, host] };
  });
  const warning = key ? await saveAccountKey(engine.home, host.name, key) : null;
  return { ...host, default: (await readHosts(engine.home)).default === host.name, fallback: null, checks, warning };
}

/** Forgets a host. Its sandboxes stay on it, and are found again if it is added again. */
export async function removeHost(engine: Engine, name: string, force: boolean): Promise<void> {
  const { home } = engine;
  const host = await findHost(home, name);
  if (name === LOCAL)
    throw new LidhopError('usage', 'The host "local" always exists.', 'Remove its sandboxes with `lidhop rm`.');
  const onHost = async (): Promise<SandboxRecord[]> =>
    (await allRecords(home)).filter((record) => record.host === name);
  for (const standby of (await onHost()).filter(({ phase }) => phase === 'standby'))
    await removeStandby(engine, standby).catch(force ? ignore : undefined);
  const records = await onHost();
  const away = records.filter((record) => record.repo && isAway(record)).map((record) => record.id);
  if (away.length > 0 && !force)
    throw new LidhopError('host_in_use', `Work on ${name} has not come home: ${listSome(away)}.`);
  // Nothing would remove these later, and the provider holds a key for some of them.
  for (const { id } of records.filter(({ phase, repo }) => host.kind === 'cloud' && repo && phase === 'home'))
    await engine.links
      .to(host)('remove', { id, onlyIfUnused: true })
      .catch(force ? ignore : undefined);
  await removeAccountKey(home, name);
  await changeHosts(home, (list) => {
    const hosts = list.hosts.filter((other) => other.name !== name);
    const fallback = list.fallback.filter((other) => other !== name);
    // Another host is never made the default unasked: it might be a paid one.
    return { hosts, fallback, default: list.default === name ? null : list.default };
  });
  for (const record of records.filter(isAway)) await reopenSession(engine, record);
  for (const { id, phase } of records) if (phase !== 'fetched') await forgetRecord(home, id);
}

export async function setDefaultHost({ home }: Engine, name: string): Promise<void> {
  await findHost(home, name);
  await changeHosts(home, (list) => ({ ...list, default: name }));
}

export async function setFallback({ home }: Engine, names: string[]): Promise<void> {
  for (const name of names) await findHost(home, name);
  await changeHosts(home, (list) => ({ ...list, fallback: [...new Set(names)] }));
}

/** Installs the agents in the versions that the laptop has, and fetches a container host's image. */
export async function setUpHost(
  engine: Engine,
  name: string | undefined,
  only: AgentName | undefined,
  progress: Progress,
): Promise<Check[]> {
  const host = await findHost(engine.home, name);
  if (host.kind === 'cloud') {
    progress(`${host.name} needs no set-up: each VM is given what it lacks as it is made`);
    return checkHost(engine, host);
  }
  const versions: Partial<Record<AgentName, string>> = {};
  for (const agent of only ? [only] : AGENTS) versions[agent] = await agentVersionHere(agent);
  progress(
    `Installing ${Object.entries(versions)
      .map((pair) => pair.join(' '))
      .join(' and ')} on ${host.name}`,
  );
  await engine.links.to(host)('installAgents', { versions });
  const checks = await checkHost(engine, host, true);
  const broken = checks.find((check) => check.name in versions && check.status !== 'ok');
  if (broken) throw new LidhopError('install_failed', `After installing, ${broken.detail}.`);
  return checks;
}
