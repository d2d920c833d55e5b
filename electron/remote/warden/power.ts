import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { setRunning } from '../../../shared/model/cost';
import { LidhopError } from '../../../shared/model/errors';
import { asLost, isUp } from '../../../shared/model/warden-state';
import { EGRESS_SOCKET, KEEPER_REPORTS, MODEL_SOCKET } from '../../../shared/protocol/calls';
import { afterRestart } from '../../../shared/rules/ownership';
import { ignore } from '../../system/async';
import { logDebug } from '../../system/debug-log';
import { readText } from '../../system/files';
import { parseRow } from '../../system/json-rows';
import { listenOnSocket } from '../../system/sockets';
import { dispatchTo } from '../../wire/calls';
import { isWiped } from '../saved-state';
import { onAgentActivity, onAgentEvent, onAgentExit, OUT_OF_MEMORY, wasOutOfMemory } from './agent';
import { EgressProxy } from './egress-proxy';
import { modelAccessOf } from './model-access';
import { createModelProxy } from './model-proxy';
import { applyNetwork, noteDenied } from './network';
import { cancelRetry, resumeAfterCrash } from './retry';
import { type SandboxProcess, startSandbox } from './sandbox-process';
import type { Warden } from './warden';

export function setMeter(warden: Warden, running: boolean): void {
  warden.record.update({ meter: setRunning(warden.state.meter, running, Date.now()) });
}

/** Records a sandbox that ended without being asked to. One whose agent was working is started again. */
async function onCrash(warden: Warden, box: SandboxProcess): Promise<void> {
  if (warden.box !== box) return;
  const { run, record } = warden;
  await powerOff(warden);
  if (await isWiped(warden.paths, record.state)) return record.update(asLost(record.state));
  if (!isUp(record.state)) return;
  const detail = run && (await wasOutOfMemory(run)) ? OUT_OF_MEMORY : 'The sandbox was killed. Its files are kept.';
  const isAtWork = record.state.agentState === 'working';
  if (record.state.state === 'running' && isAtWork && !run?.verdict && resumeAfterCrash(warden, detail)) return;
  cancelRetry(warden);
  record.update({ state: 'stopped', pausedAt: null, detail, ...(isAtWork ? { agentState: 'interrupted' } : {}) });
  warden.note(detail);
}

export async function requireNotLost(warden: Warden): Promise<void> {
  if (warden.state.state === 'lost' || (await isWiped(warden.paths, warden.state))) {
    throw new LidhopError('sandbox_lost', `The files of ${warden.state.spec.id} are gone from its host.`);
  }
}

/** Starts the sandbox's keeper and proxies, unless they run already. Runs as one of the warden's steps. */
export async function powerOn(warden: Warden): Promise<SandboxProcess> {
  await requireNotLost(warden);
  if (warden.box) return warden.box;
  const { paths, placeholderKey } = warden;
  const { spec } = warden.state;
  const reports = dispatchTo(KEEPER_REPORTS, {
    event: (event) => onAgentEvent(warden, event),
    activity: ({ run, activity }) => onAgentActivity(warden, run, activity),
    debug: ({ line }) => Promise.resolve(logDebug(`Keeper: ${line}`)),
    exited: (exit) => onAgentExit(warden, exit),
  });
  await mkdir(paths.link, { recursive: true });
  const box = await startSandbox(paths, spec, reports);
  const model = createModelProxy(modelAccessOf(warden));
  const egress = new EgressProxy((host, port) => noteDenied(warden, host, port));
  Object.assign(warden, { box, egress, servers: [model, egress.server] });
  void box.ended.then(() => warden.steps.run(() => onCrash(warden, box))).catch(ignore);
  try {
    await listenOnSocket(model, join(paths.link, MODEL_SOCKET));
    await listenOnSocket(egress.server, join(paths.link, EGRESS_SOCKET));
    const variables = z.record(z.string(), z.string()).parse(parseRow((await readText(paths.variables)) ?? '{}'));
    await box.keeper('open', { spec, layout: box.layout, variables, placeholderKey });
    await applyNetwork(warden);
  } catch (error) {
    await powerOff(warden);
    throw error;
  }
  warden.record.update({ sizeEnforced: box.sizeEnforced });
  setMeter(warden, true);
  return box;
}

export async function powerOff(warden: Warden): Promise<void> {
  const { box, run, egress, servers } = warden;
  Object.assign(warden, { box: undefined, run: undefined, egress: undefined, servers: [] });
  warden.record.update({ ownership: afterRestart(warden.state.ownership), interactive: false });
  egress?.setPolicy({ mode: 'none', rules: [] });
  for (const server of servers) server.close();
  await box?.kill();
  run?.over.resolve();
  setMeter(warden, false);
}

/** Uses the keeper. A stopped sandbox is started for just that long, and no agent with it. */
export async function withKeeper<T>(warden: Warden, work: (box: SandboxProcess) => Promise<T>): Promise<T> {
  warden.users++;
  try {
    return await work(
      await warden.steps.run(() => {
        if (warden.state.state === 'paused')
          throw new LidhopError('wrong_state', 'The sandbox is paused.', 'Run `lidhop resume` first.');
        return powerOn(warden);
      }),
    );
  } finally {
    warden.users--;
    await warden.steps.run(async () => {
      if (warden.users === 0 && warden.box && !isUp(warden.state)) await powerOff(warden);
    });
  }
}
