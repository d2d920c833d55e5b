import { setTimeout as sleep } from 'node:timers/promises';
import type * as z from 'zod';
import { lifeFor, SHORT_TASK_LIFE_MS, SLACK_MS } from '../../../shared/model/cloud-providers';
import type { ModelKey } from '../../../shared/model/credential';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { sessionSpecSchema, type Spec } from '../../../shared/model/spec';
import { isUp, type LogEntry, logEntrySchema, type WardenState } from '../../../shared/model/warden-state';
import type { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { listKeys } from '../../store/keys';
import { ignore } from '../../system/async';
import { rowsOf } from '../../system/json-rows';
import type { CallOptions } from '../../wire/peer';
import type { HostCaller } from '../driver';
import { keyFor } from './create-vm';
import { ceilingError, cutLifeBack, requireLife, standbyLife, workLeft } from './lifetime';
import { applyReach, reachOf } from './network';
import type { SandboxVm } from './sandbox-vm';
import { restIfUnused, stopUnasked } from './stop-idle-vm';
import { isBilled } from './vm-state';

type Calls = typeof WARDEN_CALLS;

/** A call on its way to a warden. `send` passes it on, with `key` in place of its own if that is given. */
export interface WardenCall<Result, Params = unknown> {
  machine: SandboxVm;
  params: Params;
  options: CallOptions;
  send: (call: HostCaller, key?: ModelKey) => Promise<Result>;
}
type Routes = {
  [M in keyof Calls]: (
    passage: WardenCall<z.output<Calls[M]['result']>, z.output<Calls[M]['params']>>,
  ) => Promise<z.output<Calls[M]['result']>>;
};

const stopped = ({ id }: SandboxVm): LidhopError =>
  new LidhopError('wrong_state', `The VM of ${id} is stopped.`, 'Resume it first.');

/** Never starts the VM, unless the caller has asked for that. */
async function look<T>(
  { machine, options }: { machine: SandboxVm; options: CallOptions },
  ask: (call: HostCaller) => Promise<T>,
  otherwise: () => Promise<T> = () => Promise.reject(stopped(machine)),
): Promise<T> {
  if (options.mayWake) return machine.use(ask);
  const call = await machine.look();
  if (!call) return otherwise();
  return ask(call).catch(async (error: unknown) => {
    // Another process may have stopped it meanwhile.
    if (hasCode(error, 'host_unreachable') && !isBilled(await machine.note())) return otherwise();
    throw error;
  });
}

const looking = <T>(passage: WardenCall<T>): Promise<T> => look(passage, passage.send);
const using = <T>({ machine, send }: WardenCall<T>): Promise<T> => machine.use(send);

function lookingAtState(passage: WardenCall<WardenState>): Promise<WardenState> {
  const { machine, send } = passage;
  return look(
    passage,
    async (call) => machine.learn(await send(call)),
    () => machine.whileStopped(),
  );
}

function changing({ machine, send }: WardenCall<WardenState>): Promise<WardenState> {
  return machine.use(async (call) => machine.learn(await send(call)));
}

/** Who owns the session. A stopped VM is started for that only if it may have taken over unseen. */
async function settling(passage: WardenCall<WardenState>): Promise<WardenState> {
  const known = (await passage.machine.look()) ? undefined : await passage.machine.whileStopped();
  return known && !known.isOutdated ? known : changing(passage);
}

/** The key as the warden gets it, with its API let through the provider's firewall. */
async function admit(machine: SandboxVm, key: ModelKey): Promise<ModelKey> {
  const { spec } = await machine.note();
  if (spec) await applyReach(machine, reachOf(spec.network, spec.agent, key.baseUrl));
  return keyFor(machine, key);
}

/** The VM gets its time before the agent starts, since the lid may close the moment after. */
async function makeTimeForAgent(machine: SandboxVm, call: HostCaller): Promise<void> {
  const [state, note] = await Promise.all([call('status', { id: machine.id }), machine.note()]);
  const lifeMs = lifeFor(workLeft(note, state), note.spec ?? state.spec);
  await (state.state === 'running' ? machine.keepFor(lifeMs) : requireLife(machine, lifeMs));
  if (!note.mayHoldWork) await machine.files.patch({ mayHoldWork: true });
}

function starting({ machine, params, send }: WardenCall<WardenState, { key: ModelKey | null }>): Promise<WardenState> {
  return machine.use(async (call) => {
    const key = params.key ? await admit(machine, params.key) : undefined;
    await makeTimeForAgent(machine, call);
    return machine.learn(await send(call, key));
  });
}

async function changeTerms(machine: SandboxVm, terms: Partial<Spec>, byMs = 0): Promise<void> {
  await machine.files.change(
    (note) => note && { ...note, spec: note.spec && { ...note.spec, ...terms }, extendedMs: note.extendedMs + byMs },
  );
}

/** The copy that was made as the VM was stopped. A viewer that stays is handed on to the warden at its next start. */
async function logWhileStopped(passage: Parameters<Routes['logs']>[0]): Promise<null> {
  const { machine, params, options } = passage;
  const { isOutdated, detail } = await machine.whileStopped();
  let { after } = params;
  async function* lines(): AsyncGenerator<Buffer> {
    const lineOf = (entry: LogEntry): Buffer => Buffer.from(`${JSON.stringify(entry)}\n`);
    for await (const row of isOutdated ? [] : rowsOf(machine.files.log)) {
      const entry = logEntrySchema.safeParse(row).data;
      if (entry && entry.seq > after) yield lineOf(((after = entry.seq), entry));
    }
    if (isOutdated && detail) yield lineOf({ seq: after, at: Date.now(), kind: 'notice', text: detail });
  }
  await options.output?.(lines());
  if (!params.forever) return null;
  while (!isBilled(await machine.note())) await sleep(SECOND, undefined, { signal: options.signal });
  await sleep(SECOND, undefined, { signal: options.signal });
  throw new LidhopError('host_unreachable', `The VM of ${machine.id} is starting.`);
}

/** How each of a warden's calls meets a VM that may be stopped, is billed while it isn't, and has a deadline of its own. */
export const SANDBOX_ROUTES: Routes = {
  status: lookingAtState,
  checkpoint: lookingAtState,
  history: lookingAtState,
  stopIfFinished: lookingAtState,
  setExpiry: lookingAtState,
  readCheckpoint: looking,
  exportCheckpoint: looking,
  refresh: looking,
  terminal: looking,
  retire: looking,
  logs: (passage) => look(passage, passage.send, () => logWhileStopped(passage)),

  wait: (passage) =>
    look(
      passage,
      async (call) => {
        const { state, isAtRest } = await passage.send(call);
        return { state: await passage.machine.learn(state), isAtRest };
      },
      async () => ({ state: await passage.machine.whileStopped(), isAtRest: true }),
    ),

  fill: using,
  exec: using,
  copyIn: using,
  copyOut: using,
  setUp: changing,
  rehearse: changing,
  goOnSleep: changing,
  endAgent: changing,
  release: changing,
  settle: settling,
  dismiss: settling,
  send: starting,
  resume: starting,
  resumeCutOff: starting,
  openTerminal: starting,

  prepare: ({ machine, params: { spec, key }, send }) =>
    machine.use(async (call) => {
      await cutLifeBack(machine);
      await requireLife(machine, SHORT_TASK_LIFE_MS);
      await machine.files.patch({ spec, extendedMs: 0 });
      const state = await machine.learn(await send(call, await admit(machine, key)));
      await machine.files.patch({ mayHoldWork: false });
      return state;
    }),

  go: ({ machine, send }) =>
    machine.use(async (call) => {
      await makeTimeForAgent(machine, call);
      return machine.learn(await send(call));
    }),

  standBy: ({ machine, params, send }) =>
    machine.use(async (call) => {
      await requireLife(machine, SHORT_TASK_LIFE_MS);
      const state = await send(call, await admit(machine, params.key));
      await changeTerms(machine, sessionSpecSchema.parse(params.session));
      return machine.learn(state);
    }),

  renew: ({ machine, params: { arms, leaseMs }, send }) =>
    machine.use(async (call) => {
      const { isAccepted, state } = await send(call);
      const { spec } = await machine.note();
      // Not waited for: a slow provider must not cost the lease. The warden knows how long the VM really has.
      if (arms && spec && state.ownership.armed) machine.keepFor(standbyLife(spec, leaseMs ?? 0)).catch(ignore);
      return { isAccepted, state: await machine.learn(state) };
    }),

  extend: ({ machine, params: { byMs, budgetUsd }, send }) =>
    machine.use(async (call) => {
      const [state, note] = await Promise.all([call('status', { id: machine.id }), machine.note()]);
      const terms = budgetUsd === undefined ? {} : { budgetUsd };
      if (isUp(state) && state.deadline !== null) {
        const lifeMs = lifeFor(workLeft(note, state) + (byMs ?? 0), { ...(note.spec ?? state.spec), ...terms });
        const leftMs = await machine.keepFor(lifeMs);
        if (byMs !== undefined && leftMs < lifeMs - SLACK_MS) throw ceilingError(machine, leftMs);
      }
      const extended = await send(call);
      await changeTerms(machine, terms, byMs);
      return machine.learn(extended);
    }),

  setNetwork: ({ machine, params: { network }, send }) =>
    machine.use(async (call) => {
      const { spec } = await machine.learn(await call('status', { id: machine.id }));
      const baseUrl = (await listKeys(machine.context.home)).find(({ agent }) => agent === spec.agent)?.baseUrl ?? null;
      await applyReach(machine, reachOf(network, spec.agent, baseUrl), reachOf(spec.network, spec.agent, baseUrl));
      await changeTerms(machine, { network });
      return machine.learn(await send(call));
    }),

  async pause(passage) {
    const { machine } = passage;
    if ((await lookingAtState(passage)).state !== 'paused') throw stopped(machine);
    return rested(passage);
  },

  async stop(passage) {
    const { machine } = passage;
    try {
      // A paused agent has yet to be ended.
      if ((await lookingAtState(passage)).state === 'paused') await changing(passage);
    } catch (error) {
      if (!hasCode(error, 'host_unreachable', 'protocol', 'sandbox_failed')) throw error;
      await stopUnasked(machine);
      return machine.whileStopped();
    }
    return rested(passage);
  },
};

/** The user asked for the bill to end, so a provider's failure to stop the VM is theirs to hear. */
async function rested({ machine, options }: { machine: SandboxVm; options: CallOptions }): Promise<WardenState> {
  await restIfUnused(machine);
  const ask = async (call: HostCaller): Promise<WardenState> => machine.learn(await call('status', { id: machine.id }));
  return isBilled(await machine.note())
    ? look({ machine, options }, ask, () => machine.whileStopped())
    : machine.whileStopped();
}
