import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts, LOCAL } from '../../../shared/model/host';
import { isOnPlan } from '../../../shared/model/payment';
import type { Check } from '../../../shared/protocol/calls';
import { sleepFault, sleepWarning } from '../../../shared/rules/protection';
import { untriedFenceWarning } from '../../../shared/view/fence-text';
import type { HostView, KeyView } from '../../../shared/view/views';
import { trySleepEvents } from '../../power/watch';
import { type Consent, readConsents } from '../../store/consents';
import { keysFile, listKeys, requireKey } from '../../store/keys';
import { platformKeysFile } from '../../store/platform-keys';
import { readSettings, settingsFile } from '../../store/settings';
import { logIgnored } from '../../system/debug-log';
import { findProgram } from '../../system/run';
import { checkGit, packageInstallCommand } from '../../system/tools';
import { tryFence } from '../auto/fence-trial';
import type { Engine } from '../engine';
import { unknownFallbackWarnings } from '../handoff/fallback';
import { refreshHost } from '../sandboxes/list';
import { checkStores } from '../store-upkeep';
import { checkBoot, checkHost, lacksNode } from './host-checks';
import { listHosts } from './hosts';
import { likelyModel, proveSavedKey, requireReachable } from './key-proof';

export interface Diagnosis {
  ok: boolean;
  laptop: Check[];
  hosts: { name: string; checks: Check[] }[];
}

/** The name of the only check that a host has when it could not be asked at all. */
export const CONNECTION_CHECK = 'connection';

export function failure(name: string, error: unknown): Check {
  const { message, hint } = reportOf(error);
  return { name, status: 'fail', detail: message, fix: hint };
}

const attempt = (name: string, work: Promise<unknown>, detail: string): Promise<Check> =>
  work.then(
    (): Check => ({ name, status: 'ok', detail }),
    (error: unknown) => failure(name, error),
  );

async function checkSleep(consents: readonly Consent[]): Promise<Check> {
  const trouble = await trySleepEvents();
  const fault = consents.map(({ takeover }) => sleepFault(takeover, trouble)).find(Boolean);
  const warning = sleepWarning(trouble);
  if (fault) return { name: 'sleep', status: 'fail', detail: fault.message, fix: fault.hint };
  return { name: 'sleep', status: warning ? 'warn' : 'ok', detail: warning ?? 'the system announces it, and waits' };
}

async function checkHooks(): Promise<Check> {
  const warning = untriedFenceWarning(process.platform);
  if (warning) return { name: 'hooks', status: 'warn', detail: warning };
  return attempt('hooks', tryFence(), 'they read this system’s clock as Lidhop does');
}

async function checkAuto(home: string): Promise<Check[]> {
  const consents = await readConsents(home);
  return consents.length === 0 ? [] : Promise.all([checkSleep(consents), checkHooks()]);
}

const nameOfKey = ({ agent, platform }: KeyView): string => platform?.name ?? agent;

async function checkStorage(home: string, key: KeyView): Promise<Check> {
  const { agent, platform, storage } = key;
  const name = `${nameOfKey(key)} key`;
  if (storage === 'keychain') return attempt(name, requireKey(home, agent, key), 'in the keychain');
  const command = `lidhop key set ${agent}${platform ? ` --provider ${platform.name}` : ''}`;
  const file = (platform ? platformKeysFile : keysFile)(home);
  return { name, status: 'warn', detail: `in ${file}`, fix: `In a desktop session with a keychain: ${command}` };
}

async function checkLaptop({ home }: Engine, hosts: HostView[]): Promise<Check[]> {
  const keys = await listKeys(home);
  const ssh = await findProgram('ssh');
  const checks: Check[] = [
    await checkGit(),
    ssh
      ? { name: 'ssh', status: 'ok', detail: ssh }
      : { name: 'ssh', status: 'fail', detail: 'not installed', fix: await packageInstallCommand('openssh-client') },
    await attempt('settings', readSettings(home), settingsFile(home)),
    ...(await checkAuto(home)),
    ...(await checkStores(home).catch((error: unknown) => [failure('store', error)])),
  ];
  const hasPlan = (agent: AgentName): boolean => hosts.some(({ logins }) => logins?.includes(agent));
  const canRunAny = keys.length > 0 || AGENTS.some(hasPlan);
  for (const agent of AGENTS) {
    const own = keys.filter((saved) => saved.agent === agent);
    for (const key of own) checks.push(await checkStorage(home, key));
    if (own.length > 0 || hasPlan(agent)) continue;
    const detail = `none saved, so ${AGENT_TITLES[agent]} can’t be handed off`;
    checks.push({ name: `${agent} key`, status: canRunAny ? 'warn' : 'fail', detail, fix: `lidhop key set ${agent}` });
  }
  if (!hosts.some((host) => host.default)) {
    checks.push({
      name: 'host',
      status: 'warn',
      detail: 'there is no default host',
      fix: hosts.length > 1 ? 'lidhop host default NAME' : 'lidhop host add NAME DEST',
    });
  }
  for (const detail of await unknownFallbackWarnings(home))
    checks.push({ name: 'fallback', status: 'warn', detail, fix: 'lidhop host fallback NAME' });
  return checks;
}

/** Lists the host first, which stops and removes whatever a crash has left running and billed there. */
async function checkBilledHost(engine: Engine, host: Host): Promise<Check[]> {
  await refreshHost(engine, host).catch(logIgnored(`list the sandboxes on ${host.name}`));
  await engine.hosts.finish();
  const done = (await engine.hosts.takeNotices()).map((detail): Check => ({
    name: 'leftovers',
    status: 'warn',
    detail,
  }));
  return [...(await checkHost(engine, host)), ...done];
}

async function checkKey(engine: Engine, host: Host, saved: KeyView): Promise<Check> {
  const { agent } = saved;
  const name = `${nameOfKey(saved)} API`;
  const trial = { agent, key: await requireKey(engine.home, agent, saved), model: likelyModel(agent), isGuess: true };
  const proof = await proveSavedKey(engine, engine.hosts.to(host), trial);
  requireReachable(proof);
  return proof.unprovenBecause === null
    ? { name, status: 'ok', detail: 'the key made a real call' }
    : { name, status: 'warn', detail: `the key is unchecked. ${proof.unprovenBecause}` };
}

/** Tries the keys that were last refused once more, since the user may have added credit. The outcome is saved with each. */
export async function retryRefusedKeys(engine: Engine, host: Host): Promise<void> {
  if (!hostFacts(host).hasStandingMachine) return;
  for (const key of (await listKeys(engine.home)).filter(({ status }) => status === 'refused'))
    await checkKey(engine, host, key).catch(logIgnored(`try the ${nameOfKey(key)} key again`));
}

/** Only a sandbox tries a login. */
async function checkLogins(engine: Engine, host: Host): Promise<Check[]> {
  const { logins = [] } = await engine.hosts.to(host)('list', {});
  if (logins.length === 0 && isOnPlan(hostFacts(host))) {
    const detail = 'its handoffs are to use your plan, but no agent is signed in there';
    return [{ name: 'plan', status: 'fail', detail, fix: `lidhop login AGENT --host ${host.name}` }];
  }
  return logins.map((agent) => ({
    name: `${agent} plan`,
    status: 'ok',
    detail: 'has a login, which each rehearsal tries',
  }));
}

export async function checkWithKeys(engine: Engine, host: Host): Promise<Check[]> {
  if (hostFacts(host).billsUntilStopped) return checkBilledHost(engine, host);
  const checks = await checkHost(engine, host);
  if (lacksNode(checks)) return checks;
  checks.push(...(await checkBoot(engine, host)));
  for (const key of await listKeys(engine.home))
    checks.push(await checkKey(engine, host, key).catch((error: unknown) => failure(`${nameOfKey(key)} API`, error)));
  checks.push(...(await checkLogins(engine, host)));
  return checks;
}

export async function diagnose(engine: Engine): Promise<Diagnosis> {
  const all = await listHosts(engine);
  const examine = async (host: HostView): Promise<Diagnosis['hosts'][number]> => {
    // Nobody chose to have "local", so unless it is in use its faults are only notes, and no key is tried from it.
    const isUnused = host.name === LOCAL && !host.default && host.fallback === null;
    const checks = await (isUnused ? checkHost : checkWithKeys)(engine, host).catch((error: unknown) => [
      failure(CONNECTION_CHECK, error),
    ]);
    return {
      name: host.name,
      checks: checks.map((check) => (isUnused && check.status === 'fail' ? { ...check, status: 'warn' } : check)),
    };
  };
  const [laptop, hosts] = await Promise.all([checkLaptop(engine, all), Promise.all(all.map(examine))]);
  return {
    ok: [...laptop, ...hosts.flatMap((host) => host.checks)].every((check) => check.status !== 'fail'),
    laptop,
    hosts,
  };
}
