import { mkdtemp, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import type { Check } from '../../../shared/protocol/calls';
import { outputOf } from '../../system/run';
import { checkGit, checkTool, packageInstallCommand } from '../../system/tools';
import { findAgent, pathWithNode } from '../agent-programs';
import { checkBubblewrap } from '../isolation/diagnose';
import { availableMemory, ENABLE_LINGER, sizeEnforcer } from '../isolation/sizes';
import { checkContainers, type HostCheck } from './container-checks';

async function checkAgent(hostFolder: string, agent: AgentName): Promise<Check> {
  const program = await findAgent(hostFolder, agent);
  // The agent gets a temporary home, so that asking for its version writes nothing into the user's.
  const home = await mkdtemp(join(hostFolder, 'probe-'));
  const version = program && (await outputOf(program, ['--version'], { env: { PATH: pathWithNode(), HOME: home } }));
  await rm(home, { recursive: true, force: true });
  if (version) return { name: agent, status: 'ok', detail: version };
  const detail = `${AGENT_TITLES[agent]} ${program ? 'does not start' : 'is not installed'}`;
  return { name: agent, status: 'warn', detail, fix: 'lidhop host setup' };
}

/** Returns the agent's version. */
export async function requireWorkingAgent(hostFolder: string, agent: AgentName): Promise<string> {
  const { status, detail } = await checkAgent(hostFolder, agent);
  if (status !== 'ok') throw new LidhopError('agent_missing', `On the host, ${detail}.`);
  return /\d+\.\d+\.\d+/.exec(detail)?.[0] ?? detail;
}

type IsolationChoice = Pick<Spec, 'isolation' | 'image'>;

async function checkSizes(): Promise<Check> {
  if (await sizeEnforcer('small')) return { name: 'sizes', status: 'ok', detail: 'enforced by systemd' };
  return { name: 'sizes', status: 'warn', detail: 'advisory: no lingering systemd user session', fix: ENABLE_LINGER };
}

/**
 * Checks what this kind of isolation needs. A container brings its own git and tmux; with `fetchInto`, its image is
 * fetched.
 */
function checkNeeds({ isolation, image }: IsolationChoice, fetchInto?: string): Promise<HostCheck[]> {
  if (isolation === 'container') return checkContainers(image, fetchInto);
  const tools = [checkGit(), checkTool('tmux', '-V')];
  if (isolation === 'vm') return Promise.all(tools);
  const unisolated: Check = {
    name: 'sandbox',
    status: 'warn',
    detail: 'not isolated: the agent keeps the permissions that it had',
  };
  return Promise.all([
    ...tools,
    isolation === 'none' ? unisolated : checkBubblewrap(packageInstallCommand),
    checkSizes(),
  ]);
}

export async function checkHost(hostFolder: string, choice: IsolationChoice, fetchesImage = false): Promise<Check[]> {
  const [needs, agents] = await Promise.all([
    checkNeeds(choice, fetchesImage ? hostFolder : undefined),
    Promise.all(AGENTS.map((agent) => checkAgent(hostFolder, agent))),
  ]);
  return [{ name: 'node', status: 'ok', detail: process.version }, ...needs, ...agents];
}

/** Returns whether sizes are enforced. */
export async function requireIsolationAndTools(choice: IsolationChoice): Promise<boolean> {
  const checks = await checkNeeds(choice);
  const failed = checks.find((check) => check.status === 'fail');
  if (!failed) return checks.some(({ name, status }) => name === 'sizes' && status === 'ok');
  const code = failed.name === 'sandbox' ? 'isolation_unavailable' : 'host_missing_tool';
  const fix = failed.fix && (failed.isFixedFromLaptop ? failed.fix : `On the host: ${failed.fix}`);
  throw new LidhopError(code, `On the host, ${failed.detail}.`, fix);
}

export async function freeCapacity(hostFolder: string): Promise<{ freeMemory: number; freeDisk: number }> {
  const [freeMemory, disk] = await Promise.all([availableMemory(), statfs(hostFolder)]);
  return { freeMemory, freeDisk: disk.bavail * disk.bsize };
}
