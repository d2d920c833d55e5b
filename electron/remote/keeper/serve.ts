import { rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { isWardenOutside, movedSessions } from '../../../shared/model/spec';
import { KEEPER_CALLS, KEEPER_REPORTS, MODEL_SOCKET } from '../../../shared/protocol/keeper-calls';
import { deepen } from '../../checkpoint/deepen';
import { openStore } from '../../checkpoint/store';
import { archiveOf, copyTarget, extract } from '../../system/archive';
import { logIgnored } from '../../system/debug-log';
import { callerFor, dispatchTo, type Handlers } from '../../wire/calls';
import { Peer, sendAll } from '../../wire/peer';
import { stdioPipe } from '../../wire/stdio';
import { AgentRunner } from './agent-runner';
import { BusyCheck } from './busy';
import { Checkpointer } from './checkpoints';
import { exec, runSetup } from './commands';
import { sendDebugLinesTo } from './debug-reports';
import { fill } from './fill';
import { enableOnlyRunnableGitHooks, installGitHooks } from './git-hooks';
import type { Keeper } from './keeper';
import { programHelp } from './launch';
import { SandboxNetwork } from './network';
import { tryLogin } from './plan';
import { connectToPort, listPorts } from './ports';
import { findPrograms } from './find-programs';
import { openOriginAccess } from './origin-access';
import { ReceivedCheckpoints } from './received-checkpoints';
import { fingerprint, rehearse } from './rehearsal';
import { relayToWarden } from './relays';
import { showScreen } from './screen';
import { takeSpec } from './sessions';
import { Shell } from './shell';
import { prepareHome, prepareTools } from './tools/environment';

interface KeeperParts {
  keeper: Keeper;
  runs: AgentRunner;
  checkpoints: Checkpointer;
  shell: Shell;
  network: SandboxNetwork;
}

/** Answers the warden until it goes away. */
export async function runKeeper(): Promise<void> {
  let opened: KeeperParts | undefined;
  const parts = (): KeeperParts => {
    if (!opened) throw new LidhopError('protocol', 'The sandbox has not been set up yet.');
    return opened;
  };
  const busy = new BusyCheck();

  const handlers: Handlers<typeof KEEPER_CALLS> = {
    async open(settings) {
      const { spec, layout } = settings;
      const store = await openStore(join(layout.keeper, `store.${spec.objectFormat}.git`), spec.objectFormat);
      const network = new SandboxNetwork(layout);
      const keeper: Keeper = {
        ...settings,
        layout: await prepareTools(layout),
        store,
        report,
        modelUrl: await relayToWarden(join(layout.link, MODEL_SOCKET)),
        proxyUrl: isWardenOutside(spec.isolation) ? await network.listenAsProxy() : null,
        origin: await openOriginAccess(spec, layout),
        registryVariables: {},
        help: {},
        received: new ReceivedCheckpoints(store, spec.limits),
      };
      opened = {
        keeper,
        runs: new AgentRunner(keeper),
        checkpoints: new Checkpointer(keeper),
        shell: new Shell(keeper),
        network,
      };
    },

    listenForRedirects: () => parts().network.listenForRedirects(),
    async forward({ forwards, isRedirected, npmrc, variables }) {
      const { keeper, network } = parts();
      // As the global settings, so that the user's and the repo's own .npmrc still outrank it.
      const globalNpmrc = join(keeper.layout.keeper, 'npmrc');
      await writeFile(globalNpmrc, npmrc);
      keeper.registryVariables = npmrc ? { ...variables, npm_config_globalconfig: globalNpmrc } : variables;
      return network.replaceForwards(forwards, isRedirected);
    },

    async tryAgent() {
      const { keeper } = parts();
      for (const { agent } of movedSessions(keeper.spec)) await programHelp(keeper, agent);
    },
    tryLogin: ({ agent }) => tryLogin(parts().keeper, agent),
    isBusy: () => busy.isBusy(),
    fingerprint: (base) => fingerprint(parts().keeper, base),
    async findPrograms({ programs }) {
      const areThere = await findPrograms(parts().keeper, programs);
      const missing = programs.filter((_, position) => !areThere[position]);
      await enableOnlyRunnableGitHooks(parts().keeper, missing);
      return areThere;
    },
    rehearse: (request, { input }) => rehearse(parts().keeper, request, input),
    async describe({ spec }) {
      await takeSpec(parts().keeper, spec);
      await installGitHooks(parts().keeper);
    },
    addPack: ({ kind }, { input }) => parts().keeper.received.addPack(kind, input),
    receive: ({ next, previous, held }, { input, write }) =>
      parts().keeper.received.receive(next, previous, input, {
        held,
        onArrival: () => void write('\n').catch(logIgnored('acknowledge a checkpoint')),
      }),
    async fill({ next, previous }) {
      await fill(parts().keeper, next, previous);
      await prepareHome(parts().keeper.layout);
      await installGitHooks(parts().keeper);
    },
    async deepen({ checkpoint, cut }) {
      const { store, layout, received } = parts().keeper;
      await deepen(store, layout.repo, await received.read({ checkpoint, cut: {} }), cut);
    },
    setUp: ({ script }, exchange) => runSetup(parts().keeper, script, exchange),
    capture: (request) => parts().checkpoints.capture(request),
    pack: ({ checkpoint, since, have, cut }, exchange) =>
      sendAll(parts().checkpoints.pack(checkpoint, since, have, cut), exchange),
    startAgent: async (request) => ({ sessionId: await parts().runs.start(request) }),
    instruct: async ({ run, instruction }) => ({
      isTaken: (await parts().runs.find(run)?.instruct(instruction)) ?? false,
    }),
    answer: async ({ run, questionId, answer }) => ({
      isTaken: (await parts().runs.find(run)?.answer(questionId, answer)) ?? false,
    }),
    showAgentUi: ({ run }) => parts().runs.find(run)?.showUi(),
    endAgent: ({ run }) => parts().runs.find(run)?.end(),
    openShell: () => parts().shell.open(),
    shellStatus: () => parts().shell.status(),
    async terminal({ kind, session, history, cols, rows }, exchange) {
      const { runs, shell } = parts();
      if (kind === 'agent') await runs.ofSession(session)?.screen.view({ cols, rows }, history, exchange);
      else if (shell.job) await showScreen(shell.job.folder, { cols, rows }, history, exchange);
    },
    detachedProcesses: () => [...(opened?.runs.jobs ?? []), opened?.shell.job].flatMap((job) => job?.server ?? []),
    exec: async ({ command }, exchange) => ({ exitCode: await exec(parts().keeper, command, exchange) }),
    ports: () => listPorts(parts().keeper),
    port: ({ port }, exchange) => connectToPort(port, exchange),

    async copyIn({ path, name }, { input }) {
      const { layout, spec } = parts().keeper;
      const target = await copyTarget(resolve(layout.repo, path) + (path.endsWith('/') ? '/' : ''), name);
      return {
        notices: await extract({
          archive: input,
          target,
          limits: spec.limits,
          allowsGit: true,
          replace: (file) => rm(file),
        }),
      };
    },

    copyOut: async ({ path }, exchange) =>
      sendAll(await archiveOf(resolve(parts().keeper.layout.repo, path)), exchange),
  };

  const lost = (): LidhopError =>
    new LidhopError('cancelled', 'The sandbox lost its connection to Lidhop on the server.');
  const peer: Peer = new Peer(stdioPipe(), { dispatch: dispatchTo(KEEPER_CALLS, handlers), lost });
  const report = callerFor(KEEPER_REPORTS, peer);
  sendDebugLinesTo(report);
  await peer.closed;
  // Without a warden nothing enforces the deadline or the budget.
  await opened?.runs.endAll();
}
