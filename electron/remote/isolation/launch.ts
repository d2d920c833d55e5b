import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Spec } from '../../../shared/model/spec';
import type { Layout } from '../../../shared/protocol/keeper-calls';
import { NAME_SERVER, type RedirectPorts } from '../../../shared/protocol/network';
import { HOST_NODE_FLAG } from '../../../shared/rules/host-setup';
import type { SandboxPaths } from '../paths';
import { type AgentPrograms, SANDBOX_HOME } from './layout';

/** How one kind of isolation starts a keeper. */
export interface KeeperLaunch {
  /** The command whose standard input and output lead to the keeper. */
  command: string[];
  layout: Layout;
  sizeEnforced: boolean;
  /** Given where the warden owns the network. `pid` is the command's. It rejects, saying why, if the host can't do it. */
  redirect?: (ports: RedirectPorts, pid: number) => Promise<void>;
  /** Given when the sandbox's processes are not the command's own descendants, and so can't be signalled. */
  controls?: { freeze(): Promise<void>; thaw(): Promise<void>; kill(): Promise<void> };
}

export type Launcher = (paths: SandboxPaths, spec: Spec, programs: AgentPrograms) => Promise<KeeperLaunch>;

export const keeperArguments = (program: string): string[] => [HOST_NODE_FLAG, program, 'keeper'];

export function withOnlyEnv(env: NodeJS.ProcessEnv, ...command: string[]): string[] {
  const pairs = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  return ['/usr/bin/env', '-i', ...pairs, ...command];
}

export async function writeEtc(paths: SandboxPaths, uid: number, gid: number): Promise<void> {
  await mkdir(paths.etc, { recursive: true });
  await writeFile(join(paths.etc, 'passwd'), `agent:x:${uid}:${gid}:Agent:${SANDBOX_HOME}:/bin/bash\n`);
  await writeFile(join(paths.etc, 'group'), `agent:x:${gid}:\n`);
  await writeFile(join(paths.etc, 'hosts'), '');
  await writeFile(join(paths.etc, 'resolv.conf'), `nameserver ${NAME_SERVER}\n`);
}
