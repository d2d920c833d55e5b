import { spawn } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import type { Server } from 'node:net';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { isOnPlan } from '../../../shared/model/payment';
import { agentsOf, type Isolation, isWardenOutside, type Spec } from '../../../shared/model/spec';
import { DOWNLOADS_SOCKET } from '../../../shared/protocol/downloads';
import { KEEPER_CALLS, type Layout } from '../../../shared/protocol/keeper-calls';
import type { RedirectPorts } from '../../../shared/protocol/network';
import { finishesWithin } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { makePrivateFolder } from '../../system/files';
import { processTree, signal } from '../../system/processes';
import { removeFolder } from '../../system/remove-folder';
import { exitCodeOf } from '../../system/run';
import { listenOnSocket } from '../../system/sockets';
import { type Caller, callerFor } from '../../wire/calls';
import { type Dispatch, Peer } from '../../wire/peer';
import { requireAgent } from '../agent-programs';
import { launchBubblewrap } from '../isolation/bubblewrap';
import { launchContainer } from '../isolation/container';
import type { Launcher } from '../isolation/launch';
import { type AgentPrograms, agentFolderName } from '../isolation/layout';
import { launchUnisolated } from '../isolation/none';
import { loginFolder, type SandboxPaths } from '../paths';
import { createDownloadServer } from './downloads';

/** A sandbox's running processes. They end with the warden, so none ever runs unwatched. */
export interface SandboxProcess {
  keeper: Caller<typeof KEEPER_CALLS>;
  layout: Layout;
  sizeEnforced: boolean;
  ended: Promise<unknown>;
  /** Lets the sandbox reach `server`, under the name of one of the warden's sockets. */
  serve(socketName: string, server: Server): Promise<void>;
  /** Sends the sandbox's DNS and plain TCP to these ports of its keeper. Absent where the network is not the warden's. */
  redirect?: (ports: RedirectPorts) => Promise<void>;
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  kill(): Promise<void>;
}

const LAUNCHERS: Record<Isolation, Launcher> = {
  bubblewrap: launchBubblewrap,
  container: launchContainer,
  vm: launchUnisolated,
  none: launchUnisolated,
};
/** How long a sandbox that is being frozen or killed is waited for. */
const ANSWER_MS = 2000;

async function makeFolders(paths: SandboxPaths, spec: Spec): Promise<void> {
  // Emptied each time: bubblewrap may make mount points in it, and must not meet a symlink that the sandbox left.
  await removeFolder(join(paths.writable, 'tmp'));
  const agentFolders = agentsOf(spec).map((agent) => agentFolderName(spec, agent));
  for (const name of ['repo', 'home', ...agentFolders, 'keeper', 'tmp'])
    await mkdir(join(paths.writable, name), { recursive: true });
  if (isOnPlan(spec)) for (const agent of agentsOf(spec)) await makePrivateFolder(loginFolder(paths.hostFolder, agent));
}

export async function startSandbox(paths: SandboxPaths, spec: Spec, reports: Dispatch): Promise<SandboxProcess> {
  await makeFolders(paths, spec);
  const programs: AgentPrograms = new Map();
  for (const agent of agentsOf(spec)) programs.set(agent, await requireAgent(paths.hostFolder, agent));
  const { command, layout, sizeEnforced, redirect, controls } = await LAUNCHERS[spec.isolation](paths, spec, programs);
  const downloads = createDownloadServer(paths);
  await listenOnSocket(downloads, join(paths.link, DOWNLOADS_SOCKET));
  const [program = '', ...args] = command;
  const child = spawn(program, args, { cwd: '/' });
  const exited = exitCodeOf(child, 'exit').catch(logIgnored('start the sandbox'));
  void exited.then(() => {
    downloads.close();
    downloads.closeAllConnections();
  });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-1000);
  });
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
    const isAskable = !isWardenOutside(spec.isolation) && frozen.length === 0;
    const detached = isAskable
      ? await keeper('detachedProcesses', {}, { signal: AbortSignal.timeout(ANSWER_MS) }).catch(
          logIgnored('ask the sandbox for its detached processes'),
        )
      : [];
    return [child.pid, ...(detached ?? [])];
  };

  return {
    keeper,
    layout,
    sizeEnforced,
    ended: Promise.race([exited, peer.closed]),

    serve: (socketName, server) => listenOnSocket(server, join(paths.link, socketName)),

    redirect: redirect && ((ports) => redirect(ports, child.pid ?? 0)),

    // Parents first, or tmux would wake its pane again. A process may fork before it stops, so repeat until none is new.
    async freeze() {
      if (controls) return controls.freeze();
      const rootPids = await roots();
      for (;;) {
        const running = (await processTree(rootPids)).filter((pid) => !frozen.includes(pid));
        if (running.length === 0) return;
        for (const pid of running) signal(pid, 'SIGSTOP');
        frozen.push(...running);
      }
    },

    async thaw() {
      await controls?.thaw();
      for (const pid of frozen.reverse()) signal(pid, 'SIGCONT');
      frozen = [];
    },

    async kill() {
      await controls?.kill();
      for (const pid of await processTree([...(await roots()), ...frozen])) signal(pid, 'SIGKILL');
      frozen = [];
      peer.close();
      await finishesWithin(exited, ANSWER_MS);
    },
  };
}
