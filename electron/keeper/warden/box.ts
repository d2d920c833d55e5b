import { spawn } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/errors';
import { KEEPER_CALLS, type Layout } from '../../../shared/protocol';
import type { Spec } from '../../../shared/spec';
import { finishesWithin, ignore } from '../../system/async';
import { processTree, signal } from '../../system/processes';
import { exitCodeOf, findProgram } from '../../system/run';
import { type Caller, callerFor } from '../../wire/calls';
import { type Dispatch, Peer } from '../../wire/peer';
import { pathWithNode, requireAgent } from '../host/agent-programs';
import {
  ISOLATED_NODE,
  ISOLATED_PATH,
  ISOLATED_PROGRAM,
  isolatedLayout,
  SANDBOX_HOME,
  SANDBOX_USER,
  sandboxArguments,
} from '../isolation/bubblewrap';
import { sizeEnforcer } from '../isolation/sizes';
import { ownProgram, type SandboxPaths } from '../paths';
import { removeFolder } from '../remove-folder';

/** A sandbox's running processes. They end with the warden, so none ever runs unwatched. */
export interface Box {
  keeper: Caller<typeof KEEPER_CALLS>;
  layout: Layout;
  sizeEnforced: boolean;
  ended: Promise<unknown>;
  freeze(): Promise<void>;
  thaw(): void;
  kill(): Promise<void>;
}

const NODE_FLAGS = ['--max-semi-space-size=2'];
const ASK_MS = 2000;

async function makeFolders(paths: SandboxPaths): Promise<void> {
  // Emptied each time: bubblewrap may make mount points in it, and must not meet a symlink that the sandbox left.
  await removeFolder(join(paths.box, 'tmp'));
  for (const name of ['repo', 'home', 'agent', 'keeper', 'tmp'])
    await mkdir(join(paths.box, name), { recursive: true });
  await mkdir(paths.etc, { recursive: true });
  await writeFile(
    join(paths.etc, 'passwd'),
    `agent:x:${SANDBOX_USER}:${SANDBOX_USER}:Agent:${SANDBOX_HOME}:/bin/bash\n`,
  );
  await writeFile(join(paths.etc, 'group'), `agent:x:${SANDBOX_USER}:\n`);
  await writeFile(join(paths.etc, 'hosts'), '');
}

async function planLaunch(paths: SandboxPaths, spec: Spec): Promise<{ command: string[]; layout: Layout }> {
  const agentProgram = await requireAgent(paths.hostFolder, spec.agent);
  const inBox = (name: string): string => join(paths.box, name);
  const start = (node: string, program: string, env: Record<string, string>): string[] => [
    ...['/usr/bin/env', '-i', ...Object.entries(env).map((pair) => pair.join('='))],
    ...[node, ...NODE_FLAGS, program, 'keeper'],
  ];
  if (spec.isolation === 'none') {
    const layout = {
      repo: inBox('repo'),
      home: inBox('home'),
      agentHome: inBox('agent'),
      keeper: inBox('keeper'),
      link: paths.link,
      agentProgram,
    };
    return {
      layout,
      command: start(process.execPath, ownProgram(), { PATH: pathWithNode(), HOME: layout.home, TMPDIR: inBox('tmp') }),
    };
  }
  const layout = isolatedLayout(spec, agentProgram);
  const inside = start(ISOLATED_NODE, ISOLATED_PROGRAM, { PATH: ISOLATED_PATH, HOME: layout.home, USER: 'agent' });
  // bubblewrap stays in the sandbox as its first process, where its environment can be read.
  const outside = [
    '/usr/bin/env',
    '-i',
    (await findProgram('bwrap')) ?? 'bwrap',
    ...(await sandboxArguments(paths, layout, agentProgram)),
  ];
  return { layout, command: [...outside, ...inside] };
}

export async function startBox(paths: SandboxPaths, spec: Spec, reports: Dispatch): Promise<Box> {
  await makeFolders(paths);
  const [{ command, layout }, enforcer] = await Promise.all([planLaunch(paths, spec), sizeEnforcer(spec.size)]);
  const [program = '', ...args] = [...(enforcer ?? []), ...command];
  const child = spawn(program, args, { cwd: '/' });
  const exited = exitCodeOf(child, 'exit').catch(ignore);
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-1000)));
  const lost = (): LidhopError => new LidhopError('sandbox_failed', `The sandbox ended unexpectedly. ${stderr}`.trim());
  const peer = new Peer(
    { readable: child.stdout, writable: child.stdin, close: () => child.stdin.destroy() },
    { dispatch: reports, lost },
  );
  const keeper = callerFor(KEEPER_CALLS, peer);

  let frozen: number[] = [];
  const roots = async (): Promise<number[]> => {
    if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return [];
    // Inside bubblewrap every process descends from the first. Outside it, tmux detaches itself.
    const isAskable = spec.isolation === 'none' && frozen.length === 0;
    const detached = isAskable
      ? await keeper('detachedProcesses', {}, { signal: AbortSignal.timeout(ASK_MS) }).catch(ignore)
      : [];
    return [child.pid, ...(detached ?? [])];
  };

  return {
    keeper,
    layout,
    sizeEnforced: enforcer !== null,
    ended: Promise.race([exited, peer.closed]),

    // Parents first, or tmux would wake its pane again. A process may fork before it stops, so look until none is new.
    async freeze() {
      const tops = await roots();
      for (
        let fresh = await processTree(tops);
        fresh.length > 0;
        fresh = (await processTree(tops)).filter((pid) => !frozen.includes(pid))
      ) {
        for (const pid of fresh) signal(pid, 'SIGSTOP');
        frozen.push(...fresh);
      }
    },

    thaw() {
      for (const pid of frozen.reverse()) signal(pid, 'SIGCONT');
      frozen = [];
    },

    async kill() {
      for (const pid of await processTree([...(await roots()), ...frozen])) signal(pid, 'SIGKILL');
      frozen = [];
      peer.close();
      await finishesWithin(exited, ASK_MS);
    },
  };
}
