import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts, LOCAL } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import { sleepFault, sleepWarning } from '../../../shared/rules/protection';
import type { HostView } from '../../../shared/view/views';
import { trySleepEvents } from '../../power/watch';
import { readConsents } from '../../store/consents';
import { keysFile, listKeys, requireKey } from '../../store/keys';
import { readSettings, settingsFile } from '../../store/settings';
import { logIgnored } from '../../system/debug-log';
import { findProgram } from '../../system/run';
import { checkGit, packageInstallCommand } from '../../system/tools';
import type { Engine } from '../engine';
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

function failure(name: string, error: unknown): Check {
  const { message, hint } = reportOf(error);
  return { name, status: 'fail', detail: message, fix: hint };
}

const attempt = (name: string, work: Promise<unknown>, detail: string): Promise<Check> =>
  work.then(
    (): Check => ({ name, status: 'ok', detail }),
    (error: unknown) => failure(name, error),
  );

async function checkSleep(home: string): Promise<Check[]> {
  const consents = await readConsents(home);
  if (consents.length === 0) return [];
  const trouble = await trySleepEvents();
  const fault = consents.map(({ takeover }) => sleepFault(takeover, trouble)).find(Boolean);
  const warning = sleepWarning(trouble);
  if (fault) return [{ name: 'sleep', status: 'fail', detail: fault.message, fix: fault.hint }];
  return [{ name: 'sleep', status: warning ? 'warn' : 'ok', detail: warning ?? 'the system announces it, and waits' }];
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
    ...(await checkSleep(home)),
    ...(await checkStores(home).catch((error: unknown) => [failure('store', error)])),
  ];
  for (const agent of AGENTS) {
    const name = `${agent} key`;
    const key = keys.find((saved) => saved.agent === agent);
    const fix = `lidhop key set ${agent}`;
    if (!key)
      checks.push({
        name,
        status: keys.length > 0 ? 'warn' : 'fail',
        detail: `none saved, so ${AGENT_TITLES[agent]} can’t be handed off`,
        fix,
      });
    else if (key.storage === 'file')
      checks.push({
        name,
        status: 'warn',
        detail: `in ${keysFile(home)}`,
        fix: `In a desktop session with a keychain: ${fix}`,
      });
    else checks.push(await attempt(name, requireKey(home, agent), 'in the keychain'));
  }
  if (!hosts.some((host) => host.default)) {
    checks.push({
      name: 'host',
      status: 'warn',
      detail: 'there is no default host',
      fix: hosts.length > 1 ? 'lidhop host default NAME' : 'lidhop host add NAME DEST',
    });
  }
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

async function checkKey(engine: Engine, host: Host, agent: AgentName): Promise<Check> {
  const trial = { agent, key: await requireKey(engine.home, agent), model: likelyModel(agent), isGuess: true };
  const proof = await proveSavedKey(engine, engine.hosts.to(host), trial);
  requireReachable(proof);
  return proof.unprovenBecause === null
    ? { name: `${agent} API`, status: 'ok', detail: 'the key made a real call' }
    : { name: `${agent} API`, status: 'warn', detail: `the key is unchecked. ${proof.unprovenBecause}` };
}

export async function checkWithKeys(engine: Engine, host: Host): Promise<Check[]> {
  if (hostFacts(host).billsUntilStopped) return checkBilledHost(engine, host);
  const checks = await checkHost(engine, host);
  if (lacksNode(checks)) return checks;
  checks.push(...(await checkBoot(engine, host)));
  for (const { agent } of await listKeys(engine.home)) {
    checks.push(await checkKey(engine, host, agent).catch((error: unknown) => failure(`${agent} API`, error)));
  }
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
