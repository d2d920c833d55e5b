import { mkdir } from 'node:fs/promises';
import * as z from 'zod';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { sandboxIdSchema, type Spec } from '../../../shared/model/spec';
import { asLost, newWardenState, type WardenState, withoutWarden } from '../../../shared/model/warden-state';
import { HOST_CALLS, WARDEN_CALLS } from '../../../shared/protocol/calls';
import { proveKey, requireKeyKnown } from '../../models/key-probe';
import { ignore } from '../../system/async';
import { listFolder, makePrivateFolder, writeJson } from '../../system/files';
import { lastLines } from '../../system/log-file';
import { removeFolder } from '../../system/remove-folder';
import { dispatchTo, type Handlers } from '../../wire/calls';
import { type Dispatch, Peer, relay } from '../../wire/peer';
import { stdioPipe } from '../../wire/stdio';
import { textPipe } from '../../wire/text-pipe';
import { installAgents } from '../agent-programs';
import { removeContainer } from '../isolation/container';
import { debugLogFile, ownProgram, sandboxesFolder, sandboxPaths } from '../paths';
import { asOf, isWiped, readSavedState } from '../saved-state';
import { startKeepingKeys, stopKeepingKeys } from './boot-entry';
import { checkHost, freeCapacity, requireNeeds, requireWorkingAgent } from './checks';
import { removeOldBundles } from './old-bundles';
import { provision } from './provision';
import { hasWarden, reachWarden, retireIfOtherRelease, stopIfCheckpointsAreOutdated } from './wardens';

/** A laptop that fell asleep never closes its connection. */
const SILENCE_MS = 5 * 60_000;

/** Reads a sandbox's state without starting anything. */
async function look(hostFolder: string, id: string): Promise<WardenState> {
  const paths = sandboxPaths(hostFolder, id);
  // In this order, a warden that stops cleanly in between has already saved that it did.
  const wasWatched = await hasWarden(paths);
  const saved = await readSavedState(paths);
  const state = wasWatched || (await hasWarden(paths)) ? saved : withoutWarden(saved);
  return asOf((await isWiped(paths, state)) ? asLost(state) : state, Date.now());
}

async function create(hostFolder: string, spec: Spec): Promise<void> {
  const paths = sandboxPaths(hostFolder, spec.id);
  await makePrivateFolder(sandboxesFolder(hostFolder));
  await mkdir(paths.folder, { mode: 0o700 }).catch((error: unknown) => {
    throw hasCode(error, 'EEXIST')
      ? new LidhopError('busy', `The host already has a sandbox ${spec.id}.`, 'Try again.')
      : error;
  });
  await writeJson(paths.state, newWardenState(spec, Date.now()));
}

function hostHandlers(hostFolder: string, toWarden: Dispatch): Handlers<typeof HOST_CALLS> {
  return {
    check: ({ fetchesImage, ...walls }) => checkHost(hostFolder, walls, fetchesImage),
    provision: ({ agent, version }, exchange) => provision(hostFolder, agent, version, exchange),
    installAgents: ({ versions }, exchange) => installAgents(hostFolder, versions, exchange),
    proveKey: ({ agent, key, model, isGuess }) => proveKey(agent, key, model, isGuess),
    keepKeys: ({ isOn }) => (isOn ? startKeepingKeys : stopKeepingKeys)(hostFolder),
    create: ({ spec }) => create(hostFolder, spec),

    async preflight({ agent, key, ...walls }) {
      const checks = [
        requireNeeds(walls),
        requireWorkingAgent(hostFolder, agent),
        requireKeyKnown(agent, key),
      ] as const;
      const tidying = removeOldBundles(hostFolder, ownProgram());
      const [room] = await Promise.all([freeCapacity(hostFolder), Promise.allSettled([...checks, tidying])]);
      // They run at once, and the most basic fault is the one that is told.
      for (const check of checks) await check;
      return { ...room, agentVersion: await checks[1], sizeEnforceable: await checks[0] };
    },

    async list() {
      const [sandboxes, unreadable]: [WardenState[], string[]] = [[], []];
      for (const id of await listFolder(sandboxesFolder(hostFolder))) {
        await look(hostFolder, id).then(
          (state) => sandboxes.push(state),
          (error: unknown) => hasCode(error, 'sandbox_lost') || unreadable.push(id),
        );
      }
      return { sandboxes, unreadable };
    },

    debugLog: ({ lines }) => lastLines(debugLogFile(hostFolder), lines),
    async leave() {
      if ((await listFolder(sandboxesFolder(hostFolder))).length > 0) return;
      await stopKeepingKeys(hostFolder);
      await removeFolder(hostFolder);
    },

    async remove({ id, onlyIfUnused }, exchange) {
      const paths = sandboxPaths(hostFolder, id);
      const saved = await readSavedState(paths).catch(ignore);
      if (onlyIfUnused && saved?.ownership.owner === 'sandbox') {
        throw new LidhopError('work_not_home', `${id} holds a session.`);
      }
      if (await hasWarden(paths)) await toWarden('retire', { id }, exchange);
      if (saved?.spec.isolation === 'container') await removeContainer(paths, id);
      await removeFolder(paths.folder);
    },
  };
}

/** Serves one laptop connection: answers for the host, and passes each sandbox's calls to its warden. */
export async function runGate(hostFolder: string, isText: boolean): Promise<void> {
  const toWarden: Dispatch = async (method, params, exchange) => {
    const { id } = z.object({ id: sandboxIdSchema }).parse(params);
    // A new handoff or standby needs this release's calls and checkpoints.
    if (method === 'prepare' || method === 'standBy') await retireIfOtherRelease(hostFolder, id);
    if (method === 'endAgent') await stopIfCheckpointsAreOutdated(hostFolder, id);
    const warden = await reachWarden(hostFolder, id);
    try {
      return await warden.call(method, params, relay(exchange));
    } finally {
      warden.close();
    }
  };
  const toHost = dispatchTo(HOST_CALLS, hostHandlers(hostFolder, toWarden));
  const dispatch: Dispatch = (method, params, exchange) =>
    (Object.hasOwn(WARDEN_CALLS, method) ? toWarden : toHost)(method, params, exchange);
  const lost = (): LidhopError => new LidhopError('cancelled', 'The laptop went away.');
  await new Peer(isText ? textPipe(stdioPipe()) : stdioPipe(), { dispatch, lost, silenceMs: SILENCE_MS }).closed;
}
