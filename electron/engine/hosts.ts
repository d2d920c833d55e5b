import { resolve } from 'node:path';
import { LidhopError } from '../../shared/errors';
import { type Host, hostNameSchema, LOCAL, type SshHost } from '../../shared/host';
import type { Check } from '../../shared/protocol';
import { listSome, parseUsd } from '../../shared/quantities';
import { type AgentName, AGENTS, isolationSchema } from '../../shared/spec';
import { parseChoice } from '../../shared/terms';
import type { HostView } from '../../shared/views';
import { checkDestination } from '../ssh/settings';
import { ignore } from '../system/async';
import { exists, expandHome } from '../system/files';
import { outputOf } from '../system/run';
import type { Engine, Progress } from './engine';
import { removeStandby, reopenSession } from './handoff/settle';
import { changeHosts, findHost, type HostList, localHost, readHosts } from './store/hosts';
import { allRecords, forgetRecord, isAway, type SandboxRecord } from './store/records';

/** A host as the user typed it, in flags or in a form. */
export function describeHost(
  name: string,
  destination: string,
  typed: { identity?: string; rate?: string; isolation?: string },
): SshHost {
  return {
    kind: 'ssh',
    name,
    destination: destination.trim(),
    identity: typed.identity?.trim() ? resolve(expandHome(typed.identity.trim())) : null,
    isolation: parseChoice(isolationSchema.options, 'kind of isolation', typed.isolation ?? 'bubblewrap'),
    usdPerHour: parseUsd(typed.rate ?? '0'),
  };
}

export async function listHosts({ home }: Engine): Promise<HostView[]> {
  const list = await readHosts(home);
  return [...list.hosts, localHost].map((host) => ({ ...host, default: host.name === list.default }));
}

export function checkHost(engine: Engine, host: Host): Promise<Check[]> {
  return engine.links.to(host)('check', { isolation: host.isolation });
}

function requireFreeName({ hosts }: HostList, name: string): void {
  if (name === LOCAL || hosts.some((host) => host.name === name))
    throw new LidhopError('host_exists', `There is a host called "${name}" already.`);
}

/** A host is saved only once a sandbox has really started on it. */
export async function addHost(
  engine: Engine,
  host: SshHost,
  onChecks: (checks: Check[]) => void,
): Promise<HostView & { checks: Check[] }> {
  if (!hostNameSchema.safeParse(host.name).success) {
    throw new LidhopError('usage', `"${host.name}" can’t be a host’s name.`, 'Use letters, digits, dots and hyphens.');
  }
  checkDestination(host.destination);
  if (host.identity && !(await exists(host.identity)))
    throw new LidhopError('no_such_file', `There is no key file ${host.identity}.`);
  requireFreeName(await readHosts(engine.home), host.name);

  const checks = await checkHost(engine, host);
  onChecks(checks);
  const failed = checks.filter((check) => check.status === 'fail');
  if (failed.length > 0) {
    const code = failed.every((check) => check.name === 'sandbox') ? 'isolation_unavailable' : 'host_missing_tool';
    const fixes = failed.map((check) => check.fix).join('\n');
    throw new LidhopError(
      code,
      `On ${host.name}, ${failed.map((check) => check.detail).join('; ')}.`,
      `Once, on the host, and then add it again:\n${fixes}`,
    );
  }
  await changeHosts(engine.home, (list) => {
    requireFreeName(list, host.name);
    return { default: list.default ?? host.name, hosts: [...list.hosts, host] };
  });
  return { ...host, default: (await readHosts(engine.home)).default === host.name, checks };
}

/** Forgets a host. Its sandboxes stay on it, and are found again if it is added again. */
export async function removeHost(engine: Engine, name: string, force: boolean): Promise<void> {
  const { home } = engine;
  if ((await findHost(home, name)).kind === 'local')
    throw new LidhopError('usage', 'The host "local" always exists.', 'Remove its sandboxes with `lidhop rm`.');
  const onHost = async (): Promise<SandboxRecord[]> =>
    (await allRecords(home)).filter((record) => record.host === name);
  for (const standby of (await onHost()).filter(({ phase }) => phase === 'standby'))
    await removeStandby(engine, standby).catch(force ? ignore : undefined);
  const records = await onHost();
  const away = records.filter((record) => record.repo && isAway(record)).map((record) => record.id);
  if (away.length > 0 && !force)
    throw new LidhopError('host_in_use', `Work on ${name} has not come home: ${listSome(away)}.`);
  await changeHosts(home, (list) => {
    const hosts = list.hosts.filter((host) => host.name !== name);
    // Another host is never made the default unasked: it might be a paid one.
    return { hosts, default: list.default === name ? null : list.default };
  });
  for (const record of records.filter(isAway)) await reopenSession(engine, record);
  for (const { id, phase } of records) if (phase !== 'fetched') await forgetRecord(home, id);
}

export async function setDefaultHost({ home }: Engine, name: string): Promise<void> {
  await findHost(home, name);
  await changeHosts(home, (list) => ({ ...list, default: name }));
}

/** Installs the versions that the laptop has, so that both ends read a transcript alike. */
export async function setUpHost(
  engine: Engine,
  name: string | undefined,
  only: AgentName | undefined,
  progress: Progress,
): Promise<Check[]> {
  const host = await findHost(engine.home, name);
  const versions: Partial<Record<AgentName, string>> = {};
  for (const agent of only ? [only] : AGENTS)
    versions[agent] = /\d+\.\d+\.\d+/.exec((await outputOf(agent, ['--version'])) ?? '')?.[0] ?? 'latest';
  progress(
    `Installing ${Object.entries(versions)
      .map((pair) => pair.join(' '))
      .join(' and ')} on ${host.name}`,
  );
  await engine.links.to(host)('installAgents', { versions });
  const checks = await checkHost(engine, host);
  const broken = checks.find((check) => check.name in versions && check.status !== 'ok');
  if (broken) throw new LidhopError('install_failed', `After installing, ${broken.detail}.`);
  return checks;
}
