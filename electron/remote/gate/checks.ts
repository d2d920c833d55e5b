import { statfs } from 'node:fs/promises';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import type { Check } from '../../../shared/protocol/calls';
import { SET_UP_HINT, SET_UP_HOST } from '../../../shared/rules/host-setup';
import { checkGit, checkTool } from '../../system/tools';
import { askAgentVersion, findAgent, versionNumberIn } from '../agent-programs';
import { checkApparmor, checkBubblewrap } from '../isolation/diagnose';
import { checkNetwork } from '../isolation/network-check';
import { availableMemory, ENABLE_LINGER, sizeEnforcer } from '../isolation/sizes';
import { checkContainers, type HostCheck } from './container-checks';
import { checkLogout } from './logout';

async function checkAgent(hostFolder: string, agent: AgentName): Promise<Check> {
  const program = await findAgent(hostFolder, agent);
  const version = program && (await askAgentVersion(hostFolder, program));
  if (version) return { name: agent, status: 'ok', detail: version };
  const detail = `${AGENT_TITLES[agent]} ${program ? 'does not start' : 'is not installed'}`;
  return { name: agent, status: 'warn', detail, fix: SET_UP_HOST };
}

/** Returns the agent's version. */
export async function requireWorkingAgent(hostFolder: string, agent: AgentName): Promise<string> {
  const { status, detail } = await checkAgent(hostFolder, agent);
  if (status !== 'ok') throw new LidhopError('agent_missing', `On the host, ${detail}.`);
  return versionNumberIn(detail) ?? detail;
}

type IsolationChoice = Pick<Spec, 'isolation' | 'image'>;

async function checkSizes(): Promise<Check> {
  if (await sizeEnforcer('small')) return { name: 'sizes', status: 'ok', detail: 'enforced by systemd' };
  return { name: 'sizes', status: 'warn', detail: 'advisory: no lingering systemd user session', fix: ENABLE_LINGER };
}

/** `host setup` has programs only for Linux. */
const withSetupFix = (check: Check): Check =>
  check.status === 'fail' && process.platform === 'linux' ? { ...check, fix: SET_UP_HOST } : check;

/**
 * Checks what this kind of isolation needs. A container brings its own git and tmux; with `fetchInto`, its image is
 * fetched.
 */
function checkIsolation({ isolation, image }: IsolationChoice, fetchInto?: string): Promise<HostCheck[]> {
  if (isolation === 'container') return checkContainers(image, fetchInto);
  const tools = [checkGit(), checkTool('tmux', '-V')];
  if (isolation === 'vm') return Promise.all(tools);
  const unisolated: Check = {
    name: 'sandbox',
    status: 'warn',
    detail: 'not isolated: the agent keeps the permissions that it had',
  };
  return Promise.all([
    ...tools.map((check) => check.then(withSetupFix)),
    isolation === 'none' ? unisolated : checkBubblewrap(),
    checkSizes(),
  ]);
}

async function checkNeeds(choice: IsolationChoice, fetchInto?: string): Promise<HostCheck[]> {
  return (await Promise.all([checkIsolation(choice, fetchInto), checkLogout()])).flat();
}

export async function checkHost(hostFolder: string, choice: IsolationChoice, fetchesImage = false): Promise<Check[]> {
  const [needs, agents] = await Promise.all([
    checkNeeds(choice, fetchesImage ? hostFolder : undefined),
    Promise.all(AGENTS.map((agent) => checkAgent(hostFolder, agent))),
  ]);
  const hasSandbox = needs.some(({ name, status }) => name === 'sandbox' && status === 'ok');
  const network = hasSandbox ? [await checkNetwork(choice)] : [];
  return [
    { name: 'node', status: 'ok', detail: process.version },
    ...needs,
    ...network,
    ...(await checkApparmor()),
    ...agents,
  ];
}

function hintFor({ fix, isFixedFromLaptop }: HostCheck): string | undefined {
  if (fix === SET_UP_HOST) return SET_UP_HINT;
  return fix && (isFixedFromLaptop ? fix : `On the host: ${fix}`);
}

/** Returns whether sizes are enforced. */
export async function requireIsolationAndTools(choice: IsolationChoice): Promise<boolean> {
  const checks = await checkNeeds(choice);
  const failed = checks.find((check) => check.status === 'fail');
  if (!failed) return checks.some(({ name, status }) => name === 'sizes' && status === 'ok');
  const code = ['sandbox', 'logout'].includes(failed.name) ? 'isolation_unavailable' : 'host_missing_tool';
  throw new LidhopError(code, `On the host, ${failed.detail}.`, hintFor(failed));
}

export async function freeCapacity(hostFolder: string): Promise<{ freeMemory: number; freeDisk: number }> {
  const [freeMemory, disk] = await Promise.all([availableMemory(), statfs(hostFolder)]);
  return { freeMemory, freeDisk: disk.bavail * disk.bsize };
}
