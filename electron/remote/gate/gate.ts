import { mkdir } from 'node:fs/promises';
import * as z from 'zod';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { sandboxIdSchema, type Spec } from '../../../shared/model/spec';
import { asLost, newWardenState, type WardenState, withoutWarden } from '../../../shared/model/warden-state';
import { HOST_CALLS, WARDEN_CALLS } from '../../../shared/protocol/calls';
import { sendTest } from '../../notify/sender';
import type { Clock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { listFolder, makePrivateFolder, writeJson } from '../../system/files';
import type { Connect } from '../../system/http';
import { lastLines } from '../../system/log-file';
import { removeFolder } from '../../system/remove-folder';
import { dispatchTo } from '../../wire/calls';
import { type Dispatch, relay } from '../../wire/peer';
import { signedInAgents } from '../logins';
import { notifyRevisions, readNotifySettings, saveNotifySettings } from '../notify-settings';
import { cachePack, listCachedPacks, removeCachedPack } from '../pack-cache';
import { debugLogFile, sandboxesFolder, type SandboxPaths, sandboxPaths } from '../paths';
import { asOf, isWiped, readSavedState } from '../saved-state';
import type { MachineHandlers } from './machine-calls';
import { retireIfOtherRelease, stopIfCheckpointsAreOutdated } from './other-release';
import type { Wardens } from './wardens';

/** What a gate gets from the machine that it runs on. A test passes its own. */
export interface GateEnvironment {
  hostFolder: string;
  clock: Clock;
  wardens: Wardens;
  machine: MachineHandlers;
  removeContainer: (paths: SandboxPaths, id: string) => Promise<void>;
  connectToNotifier?: Connect;
}

export type StateReader = Pick<GateEnvironment, 'hostFolder' | 'clock' | 'wardens'>;

/** Reads a sandbox's state without starting its warden. */
export async function readState({ hostFolder, clock, wardens }: StateReader, id: string): Promise<WardenState> {
  const paths = sandboxPaths(hostFolder, id);
  // In this order, a warden that stops cleanly in between has already saved that it did.
  const hadWarden = await wardens.isRunning(id);
  const saved = await readSavedState(paths);
  const state = hadWarden || (await wardens.isRunning(id)) ? saved : withoutWarden(saved);
  return asOf((await isWiped(paths, state)) ? asLost(state) : state, clock.now());
}

export async function listStates(gate: StateReader): Promise<{ sandboxes: WardenState[]; unreadable: string[] }> {
  const sandboxes: WardenState[] = [];
  const unreadable: string[] = [];
  for (const id of await listFolder(sandboxesFolder(gate.hostFolder))) {
    try {
      sandboxes.push(await readState(gate, id));
    } catch (error) {
      // A folder with no state is being made or removed.
      if (hasCode(error, 'sandbox_lost')) continue;
      logIgnored(`read the state of ${id}`)(error);
      unreadable.push(id);
    }
  }
  return { sandboxes, unreadable };
}

async function create({ hostFolder, clock }: GateEnvironment, spec: Spec): Promise<void> {
  const paths = sandboxPaths(hostFolder, spec.id);
  await makePrivateFolder(sandboxesFolder(hostFolder));
  await mkdir(paths.folder, { mode: 0o700 }).catch((error: unknown) => {
    throw hasCode(error, 'EEXIST')
      ? new LidhopError('busy', `The host already has a sandbox ${spec.id}.`, 'Try again.')
      : error;
  });
  await writeJson(paths.state, newWardenState(spec, clock.now()));
}

/** Answers one laptop's calls: the host's own, and each sandbox's by passing them to its warden. */
export function gateDispatch(gate: GateEnvironment): Dispatch {
  const { hostFolder, wardens } = gate;

  const toWarden: Dispatch = async (method, params, exchange) => {
    const { id } = z.object({ id: sandboxIdSchema }).parse(params);
    // A new handoff or standby needs this release's calls and checkpoints.
    if (method === 'prepare' || method === 'standBy') await retireIfOtherRelease(wardens, hostFolder, id);
    if (method === 'endAgent') await stopIfCheckpointsAreOutdated(wardens, hostFolder, id);
    const warden = await wardens.connect(id);
    try {
      return await warden.call(method, params, relay(exchange));
    } finally {
      warden.close();
    }
  };

  const toHost = dispatchTo(HOST_CALLS, {
    ...gate.machine,
    list: async () => ({
      ...(await listStates(gate)),
      notifyRevisions: await notifyRevisions(hostFolder),
      logins: await signedInAgents(hostFolder),
    }),
    setNotifyTargets: ({ computerId, settings }) => saveNotifySettings(hostFolder, computerId, settings),
    async testNotifyTargets({ computerId, name }) {
      const { targets = [], hostName = '' } = (await readNotifySettings(hostFolder, computerId)) ?? {};
      const chosen = targets.filter((target) => (name ?? target.name) === target.name);
      return Promise.all(chosen.map((target) => sendTest(target, hostName, { connect: gate.connectToNotifier })));
    },
    cachedPacks: ({ kind }) => listCachedPacks(hostFolder, kind),
    async cachePack({ pack, offset, replaces }, { input, write }) {
      if (replaces) await removeCachedPack(hostFolder, replaces);
      await cachePack(hostFolder, pack, offset, input, () => write('\n'));
    },
    create: ({ spec }) => create(gate, spec),
    debugLog: ({ lines }) => lastLines(debugLogFile(hostFolder), lines),
    async remove({ id, onlyIfUnused }, exchange) {
      const paths = sandboxPaths(hostFolder, id);
      const saved = await readSavedState(paths).catch(logIgnored(`read the state of ${id} before removing it`));
      if (onlyIfUnused && saved?.ownership.owner === 'sandbox')
        throw new LidhopError('work_not_home', `${id} holds a session.`);
      if (await wardens.isRunning(id)) await toWarden('retire', { id }, exchange);
      if (saved?.spec.isolation === 'container') await gate.removeContainer(paths, id);
      await removeFolder(paths.folder);
    },
  });

  return (method, params, exchange) => {
    const dispatch = Object.hasOwn(WARDEN_CALLS, method) ? toWarden : toHost;
    return dispatch(method, params, exchange);
  };
}
