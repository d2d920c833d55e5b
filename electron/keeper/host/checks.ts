import { mkdtemp, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/errors';
import type { Check } from '../../../shared/protocol';
import { AGENT_TITLES, type AgentName, AGENTS, type Isolation } from '../../../shared/spec';
import { checkGit, checkTool, installCommand } from '../../system/tools';
import { outputOf } from '../../system/run';
import { checkBubblewrap } from '../isolation/diagnose';
import { availableMemory, sizeEnforcer } from '../isolation/sizes';
import { findAgent, pathWithNode } from './agent-programs';

async function checkAgent(hostFolder: string, agent: AgentName): Promise<Check> {
  const program = await findAgent(hostFolder, agent);
  // In a home of its own, so that a look at the version leaves nothing in the user's.
  const home = await mkdtemp(join(hostFolder, 'probe-'));
  const version = program && (await outputOf(program, ['--version'], { env: { PATH: pathWithNode(), HOME: home } }));
  await rm(home, { recursive: true, force: true });
  if (version) return { name: agent, status: 'ok', detail: version };
  const detail = `${AGENT_TITLES[agent]} ${program ? 'does not start' : 'is not installed'}`;
  return { name: agent, status: 'warn', detail, fix: 'lidhop host setup' };
}

/** Returns its version. */
export async function requireWorkingAgent(hostFolder: string, agent: AgentName): Promise<string> {
  const { status, detail } = await checkAgent(hostFolder, agent);
  if (status !== 'ok') throw new LidhopError('agent_missing', `On the host, ${detail}.`);
  return /\d+\.\d+\.\d+/.exec(detail)?.[0] ?? detail;
}

function checkNeeds(isolation: Isolation): Promise<Check[]> {
  const unisolated: Check = {
    name: 'sandbox',
    status: 'warn',
    detail: 'not isolated: the agent keeps the permissions that it had',
  };
  return Promise.all([
    checkGit(),
    checkTool('tmux', '-V'),
    isolation === 'none' ? unisolated : checkBubblewrap(installCommand),
  ]);
}

export async function checkHost(hostFolder: string, isolation: Isolation): Promise<Check[]> {
  const [needs, agents, enforcer] = await Promise.all([
    checkNeeds(isolation),
    Promise.all(AGENTS.map((agent) => checkAgent(hostFolder, agent))),
    sizeEnforcer('small'),
  ]);
  const sizes: Check = enforcer
    ? { name: 'sizes', status: 'ok', detail: 'enforced by systemd' }
    : {
        name: 'sizes',
        status: 'warn',
        detail: 'advisory: no lingering systemd user session',
        fix: 'sudo loginctl enable-linger "$USER"',
      };
  return [{ name: 'node', status: 'ok', detail: process.version }, ...needs, ...agents, sizes];
}

export async function requireNeeds(isolation: Isolation): Promise<void> {
  const failed = (await checkNeeds(isolation)).find((check) => check.status === 'fail');
  if (!failed) return;
  const code = failed.name === 'sandbox' ? 'isolation_unavailable' : 'host_missing_tool';
  throw new LidhopError(code, `On the host, ${failed.detail}.`, failed.fix && `On the host: ${failed.fix}`);
}

export async function freeRoom(hostFolder: string): Promise<{ freeMemory: number; freeDisk: number }> {
  const [freeMemory, disk] = await Promise.all([availableMemory(), statfs(hostFolder)]);
  return { freeMemory, freeDisk: disk.bavail * disk.bsize };
}
