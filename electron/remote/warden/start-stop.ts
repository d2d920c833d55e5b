// Starting and ending a sandbox's processes. What that means for its agent and session is up to the callers.
import { mkdir } from 'node:fs/promises';
import * as z from 'zod';
import { LidhopError } from '../../../shared/model/errors';
import { isOnPlan } from '../../../shared/model/payment';
import { isUp } from '../../../shared/model/warden-state';
import { currentRuns } from '../../../shared/rules/warden/status';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import { parseRow } from '../../system/json-rows';
import { isWiped } from '../saved-state';
import { EgressProxy } from './egress-proxy';
import { createForgeProxy } from './forge-proxy';
import { keeperReportsTo, wasOutOfMemory } from './keeper-reports';
import { awaitRefreshTurn } from './login-refresh';
import { modelAccessOf } from './model-access';
import { createModelProxy } from './model-proxy';
import { openNetwork } from './network';
import { requireNotLost } from './preconditions';
import type { SandboxProcess } from './sandbox-process';
import { type LockedWarden, Warden } from './warden';

const variablesSchema = z.record(z.string(), z.string());

/** The variables that the user named, and the named secrets of the agents' settings. */
export const readVariables = async ({ paths }: Warden): Promise<Record<string, string>> =>
  variablesSchema.parse(parseRow((await readText(paths.variables)) ?? '{}'));

async function onUnexpectedEnd(warden: LockedWarden, sandbox: SandboxProcess): Promise<void> {
  if (warden.sandbox !== sandbox) return;
  const [run] = currentRuns(warden);
  await stopProcesses(warden);
  if (await isWiped(warden.paths, warden.state)) return warden.apply({ type: 'filesLost' });
  warden.apply({ type: 'crashed', wasOutOfMemory: run !== undefined && (await wasOutOfMemory(warden, run)) });
}

async function startUnlessRunning(warden: LockedWarden): Promise<SandboxProcess> {
  await requireNotLost(warden);
  if (warden.sandbox) return warden.sandbox;
  const { paths } = warden;
  const { spec } = warden.state;
  await mkdir(paths.link, { recursive: true });
  const sandbox = await warden.environment.startSandbox(paths, spec, keeperReportsTo(warden));
  const modelProxy = createModelProxy(modelAccessOf(warden));
  const egress = new EgressProxy((host, port) => warden.apply({ type: 'connectionDenied', host, port }));
  if (isOnPlan(spec)) egress.awaitTurn = (host, client) => awaitRefreshTurn(paths.hostFolder, host, client);
  sandbox.ended
    .then(() => warden.withLock((locked) => onUnexpectedEnd(locked, sandbox)))
    .catch(logIgnored('record the end of the sandbox'));
  try {
    await warden.processes.open({ sandbox, modelProxy, egress, forgeProxy: createForgeProxy(warden) });
    await sandbox.keeper('open', { spec, layout: sandbox.layout, variables: await readVariables(warden) });
    await openNetwork(warden, sandbox);
  } catch (error) {
    await stopProcesses(warden);
    throw error;
  }
  warden.apply({ type: 'processesStarted', sizeEnforced: sandbox.sizeEnforced });
  return sandbox;
}

/** Starts the sandbox's keeper and proxies, unless they run already. Several sessions may ask for that at once. */
export function startProcesses(warden: LockedWarden): Promise<SandboxProcess> {
  return warden.startQueue.run(() => startUnlessRunning(warden));
}

/** Needs no lock: whatever holds that fails once the sandbox is gone. */
export async function stopProcesses(warden: Warden): Promise<void> {
  warden.apply({ type: 'processesEnding' });
  await warden.processes.close();
  warden.apply({ type: 'processesEnded' });
}

/** Uses the keeper. A stopped sandbox is started for just that long, and no agent with it. */
export async function withKeeper<T>(warden: Warden, work: (sandbox: SandboxProcess) => Promise<T>): Promise<T> {
  warden.apply({ type: 'keeperUseStarted' });
  try {
    const sandbox = await warden.withLock((locked) => {
      if (warden.state.state === 'paused')
        throw new LidhopError('wrong_state', 'The sandbox is paused.', 'Run `lidhop resume` first.');
      return startProcesses(locked);
    });
    return await work(sandbox);
  } finally {
    warden.apply({ type: 'keeperUseEnded' });
    await warden.withLock(async () => {
      if (warden.memory.keeperUses === 0 && warden.sandbox && !isUp(warden.state)) await stopProcesses(warden);
    });
  }
}
