import { type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import { describePlace, type Host, hostFacts, keepsKeys, LOCAL } from '../../../shared/model/host';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import type { Check } from '../../../shared/protocol/calls';
import { editedHost, type TypedHost } from '../../../shared/rules/host-form';
import { awaitingSetup, programsNeededBy } from '../../../shared/rules/host-setup';
import { isAway } from '../../../shared/rules/sandbox-record';
import { listSome } from '../../../shared/text/quantities';
import type { HostView } from '../../../shared/view/views';
import { localAgentVersion } from '../../agents/version';
import { cleanKey } from '../../models/key-input';
import { removeAccountKey, saveAccountKey } from '../../store/account-keys';
import { thisComputer } from '../../store/computer';
import { readConsents } from '../../store/consents';
import { readHostLogins, saveHostLogins } from '../../store/host-logins';
import { changeHosts, findHost, type HostList, localHost, readHosts } from '../../store/hosts';
import { log } from '../../store/log';
import { notifyRevision } from '../../store/notify-targets';
import { allRecords, forgetRecord } from '../../store/records';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Engine, Progress } from '../engine';
import { removeStandby, reopenSession } from '../ownership/settle';
import { checkBoot, checkHost, checkWithAccountKey, requirePassed } from './host-checks';

export async function listHosts({ home }: Engine): Promise<HostView[]> {
  const [list, logins] = await Promise.all([readHosts(home), readHostLogins(home)]);
  return [...list.hosts, localHost].map((host) => ({
    ...host,
    logins: logins.get(host.name) ?? [],
    default: host.name === list.default,
    fallback: list.fallback.indexOf(host.name) + 1 || null,
  }));
}

/** Saves a cloud account's key once the provider has accepted it. Returns a warning if it had to go into a file. */
export async function logIn(engine: Engine, host: Host, pasted: string): Promise<string | null> {
  const key = cleanKey(pasted);
  await checkWithAccountKey(engine, host, key);
  return saveAccountKey(engine.home, host.name, key);
}

function requireFreeName({ hosts }: HostList, name: string): void {
  if (name === LOCAL || hosts.some((host) => host.name === name))
    throw new LidhopError('host_exists', `There is a host called "${name}" already.`);
}

const validated = async (engine: Engine, typed: Host): Promise<Host> => (await engine.hosts.driver(typed)).validate();

/**
 * A machine is saved only once a sandbox has really started on it, or if it lacks only what `host setup` installs. A cloud
 * would bill for that, so its sign-in is enough.
 */
export async function addHost(
  engine: Engine,
  typed: Host,
  onChecks: (checks: Check[]) => void,
  pastedKey?: string,
): Promise<HostView & { checks: Check[]; warning: string | null }> {
  const host = await validated(engine, typed);
  requireFreeName(await readHosts(engine.home), host.name);

  const key = pastedKey === undefined ? undefined : cleanKey(pastedKey);
  const checks = await (key ? checkWithAccountKey(engine, host, key) : checkHost(engine, host, true));
  if (checks.every(({ status }) => status !== 'fail')) checks.push(...(await checkBoot(engine, host)));
  onChecks(checks);
  requirePassed(host, checks);
  await changeHosts(engine.home, (list) => {
    requireFreeName(list, host.name);
    // The user may have tried this computer before they had a server.
    const isFirst = list.default === null || list.hosts.length === 0;
    return { ...list, default: isFirst ? host.name : list.default, hosts: [...list.hosts, host] };
  });
  const warning = key ? await saveAccountKey(engine.home, host.name, key) : null;
  return { ...host, default: (await readHosts(engine.home)).default === host.name, fallback: null, checks, warning };
}

/** Checks what the change affects before it is saved. Sandboxes that are running keep their terms. */
export async function editHost(
  engine: Engine,
  name: string,
  typed: Omit<TypedHost, 'name'>,
  onChecks: (checks: Check[]) => void = noop,
): Promise<HostView & { checks: Check[] }> {
  if (name === LOCAL) throw new LidhopError('usage', 'The host "local" has no settings.', 'See `lidhop host ls`.');
  const old = await findHost(engine.home, name);
  const host = await validated(engine, editedHost(old, typed));
  const isMoved = describePlace(host) !== describePlace(old);
  const inUse = (await allRecords(engine.home)).filter((record) => record.host === name && record.repo);
  const ids = inUse.filter(({ phase }) => phase !== 'home' && phase !== 'fetched').map(({ id }) => id);
  if (isMoved && ids.length > 0) {
    // At another machine's address they would look lost.
    const { sandboxes } = await engine.hosts.to(host)('list', {});
    const absent = ids.filter((id) => !sandboxes.some(({ spec }) => spec.id === id));
    const hint = 'Add that machine as another host, or first bring the work home and `lidhop rm` these.';
    if (absent.length > 0) throw new LidhopError('host_in_use', `${listSome(absent)} is not at that address.`, hint);
  }
  const needsCheck =
    isMoved || [typed.identity, typed.isolation, typed.image, typed.tools].some((value) => value !== undefined);
  const checks = needsCheck ? await checkHost(engine, host, true) : [];
  const isBootChanged = typed.keepKeys !== undefined || (isMoved && keepsKeys(host));
  if (isBootChanged && hostFacts(host).hasStandingMachine && checks.every(({ status }) => status !== 'fail'))
    checks.push(...(await engine.hosts.to(host)('keepKeys', { isOn: keepsKeys(host) })));
  onChecks(checks);
  requirePassed(host, checks);
  await changeHosts(engine.home, (list) => ({
    ...list,
    hosts: list.hosts.map((each) => (each.name === name ? host : each)),
  }));
  const { default: chosen, fallback } = await readHosts(engine.home);
  return { ...host, default: chosen === name, fallback: fallback.indexOf(name) + 1 || null, checks };
}

/** Forgets a host. Its sandboxes stay on it, and are found again if it is added again. Returns a warning for each repo that it protected. */
export async function removeHost(engine: Engine, name: string, force: boolean): Promise<string[]> {
  const { home } = engine;
  const host = await findHost(home, name);
  if (name === LOCAL)
    throw new LidhopError('usage', 'The host "local" always exists.', 'Remove its sandboxes with `lidhop rm`.');
  const onHost = async (): Promise<SandboxRecord[]> =>
    (await allRecords(home)).filter((record) => record.host === name);
  for (const standby of (await onHost()).filter(({ phase }) => phase === 'standby'))
    await removeStandby(engine, standby).catch(force ? logIgnored(`remove the standby ${standby.id}`) : undefined);
  const records = await onHost();
  const away = records.filter((record) => record.repo && isAway(record)).map((record) => record.id);
  if (away.length > 0 && !force)
    throw new LidhopError('host_in_use', `Work on ${name} has not come home: ${listSome(away)}.`);
  // Nothing would remove these VMs later, and the provider holds a model key for some of them.
  for (const { id } of records.filter(
    ({ phase, repo }) => !hostFacts(host).hasStandingMachine && repo && phase === 'home',
  ))
    await engine.hosts
      .to(host)('remove', { id, onlyIfUnused: true })
      .catch(force ? logIgnored(`remove the VM of ${id}`) : undefined);
  if (keepsKeys(host))
    await engine.hosts
      .to(host)('keepKeys', { isOn: false })
      .catch((error: unknown) => log(home, `${name} may still have its boot entry: ${messageOf(error)}`));
  if (await notifyRevision(home))
    await engine.hosts
      .to(host)('setNotifyTargets', { computerId: (await thisComputer(home)).id, settings: null })
      .catch((error: unknown) => log(home, `${name} may still have the notifications’ URLs: ${messageOf(error)}`));
  await saveHostLogins(home, name, []);
  await removeAccountKey(home, name);
  await changeHosts(home, (list) => {
    const hosts = list.hosts.filter((other) => other.name !== name);
    const fallback = list.fallback.filter((other) => other !== name);
    // Another host is never made the default unasked: it might be a paid one.
    return { hosts, fallback, default: list.default === name ? null : list.default };
  });
  for (const record of records.filter(isAway)) await reopenSession(engine, record);
  for (const { id, phase } of records) if (phase !== 'fetched') await forgetRecord(home, id);
  return (await readConsents(home))
    .filter((consent) => consent.host === name)
    .map(({ repo }) => `${repo} is not protected until you choose another host for it with \`lidhop auto on\`.`);
}

export async function setDefaultHost({ home }: Engine, name: string): Promise<void> {
  await findHost(home, name);
  await changeHosts(home, (list) => ({ ...list, default: name }));
}

export async function setFallback({ home }: Engine, names: string[]): Promise<void> {
  for (const name of names) await findHost(home, name);
  await changeHosts(home, (list) => ({ ...list, fallback: [...new Set(names)] }));
}

/** Installs the programs that a host lacks, and the agents in the laptop's versions, and fetches a container host's image. */
export async function setUpHost(
  engine: Engine,
  name: string | undefined,
  only: AgentName | undefined,
  progress: Progress,
): Promise<Check[]> {
  const host = await findHost(engine.home, name);
  if (!hostFacts(host).hasStandingMachine) {
    progress(`${host.name} needs no set-up: each VM is given what it lacks as it is made`);
    return checkHost(engine, host);
  }
  await (await engine.hosts.driver(host)).installPrograms?.({ programs: programsNeededBy(host) }, progress);
  const versions: Partial<Record<AgentName, string>> = {};
  for (const agent of only ? [only] : AGENTS) versions[agent] = await localAgentVersion(agent);
  const wanted = Object.entries(versions).map((pair) => pair.join(' '));
  progress(`Installing ${wanted.join(' and ')} on ${host.name}, unless already there`);
  await engine.hosts.to(host)('installAgents', { versions });
  const checks = await checkHost(engine, host, true);
  const broken = awaitingSetup(checks)[0] ?? checks.find((check) => check.name in versions && check.status !== 'ok');
  if (broken) throw new LidhopError('install_failed', `After installing, ${broken.detail}.`);
  // A host that was added with no Node has no boot entry yet.
  return [...checks, ...(await checkBoot(engine, host))];
}
