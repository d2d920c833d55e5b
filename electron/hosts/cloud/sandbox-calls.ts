import type * as z from 'zod';
import { lifeFor, SHORT_TASK_LIFE_MS, SLACK_MS } from '../../../shared/model/cloud-providers';
import type { SentKeys } from '../../../shared/model/credential';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { type Spec, withSessions } from '../../../shared/model/spec';
import { isUp, type LogEntry, logEntrySchema, type WardenState } from '../../../shared/model/warden-state';
import type { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { sleep } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { rowsOf } from '../../system/json-rows';
import type { CallOptions } from '../../wire/peer';
import type { HostCaller } from '../driver';
import { ceilingError, requireLifetime, shortenLifetime, standbyLifetime, workLeftMs } from './lifetime';
import { allowedHostsOf, applyAllowedHosts } from './network';
import type { SandboxVm } from './sandbox-vm';
import { forceStopVm, stopVmIfIdle } from './stop-idle-vm';
import { addAgents, admitKeys, modelUrlsOf } from './vm-agents';
import { isBilled } from './vm-state';

type Calls = typeof WARDEN_CALLS;

/** A call on its way to a warden. `send` passes it on, with `keys` in place of its own if those are given. */
export interface WardenRequest<Result, Params = unknown> {
  vm: SandboxVm;
  params: Params;
  options: CallOptions;
  send: (call: HostCaller, keys?: SentKeys) => Promise<Result>;
}
type Routes = {
  [M in keyof Calls]: (
    request: WardenRequest<z.output<Calls[M]['result']>, z.output<Calls[M]['params']>>,
  ) => Promise<z.output<Calls[M]['result']>>;
};

const stoppedError = ({ id }: SandboxVm): LidhopError =>
  new LidhopError('wrong_state', `The VM of ${id} is stopped.`, 'Resume it first.');

/** Asks the VM if it is running. A stopped VM is started only if the caller has set `mayWake`. */
async function ifRunning<T>(
  { vm, options }: { vm: SandboxVm; options: CallOptions },
  ask: (call: HostCaller) => Promise<T>,
  otherwise: () => Promise<T> = () => Promise.reject(stoppedError(vm)),
): Promise<T> {
  if (options.mayWake) return vm.withGate(ask);
  const call = await vm.gateIfRunning();
  if (!call) return otherwise();
  return ask(call).catch(async (error: unknown) => {
    // Another process may have stopped it meanwhile.
    if (hasCode(error, 'host_unreachable') && !isBilled(await vm.record())) return otherwise();
    throw error;
  });
}

const sendIfRunning = <T>(request: WardenRequest<T>): Promise<T> => ifRunning(request, request.send);
const startAndSend = <T>({ vm, send }: WardenRequest<T>): Promise<T> => vm.withGate(send);

function stateIfRunning(request: WardenRequest<WardenState>): Promise<WardenState> {
  const { vm, send } = request;
  return ifRunning(
    request,
    async (call) => vm.recordState(await send(call)),
    () => vm.stateWhileStopped(),
  );
}

function startAndRecord({ vm, send }: WardenRequest<WardenState>): Promise<WardenState> {
  return vm.withGate(async (call) => vm.recordState(await send(call)));
}

/** A stopped VM is started to ask who owns the session only if it may have taken over without this computer knowing. */
async function askWhoOwns(request: WardenRequest<WardenState>): Promise<WardenState> {
  const known = (await request.vm.gateIfRunning()) ? undefined : await request.vm.stateWhileStopped();
  return known && !known.isOutdated ? known : startAndRecord(request);
}

/** Extends the VM's life before the agent starts, since the lid may close the moment after. */
async function makeTimeForAgent(vm: SandboxVm, call: HostCaller): Promise<void> {
  const [state, record] = await Promise.all([call('status', { id: vm.id }), vm.record()]);
  const lifeMs = lifeFor(workLeftMs(record, state), record.spec ?? state.spec);
  await (state.state === 'running' ? vm.ensureLifetime(lifeMs) : requireLifetime(vm, lifeMs));
  if (!record.mayHoldWork) await vm.files.patch({ mayHoldWork: true });
}

function sendStartingAgent({ vm, params, send }: WardenRequest<WardenState, SentKeys>): Promise<WardenState> {
  return vm.withGate(async (call) => {
    const keys = params.key || params.otherKeys ? await admitKeys(vm, params) : undefined;
    await makeTimeForAgent(vm, call);
    return vm.recordState(await send(call, keys));
  });
}

async function changeTerms(vm: SandboxVm, terms: Partial<Spec>, byMs = 0): Promise<void> {
  await vm.files.change(
    (record) =>
      record && { ...record, spec: record.spec && { ...record.spec, ...terms }, extendedMs: record.extendedMs + byMs },
  );
}

/**
 * Serves the copy of the log that was made as the VM was stopped. When the VM starts again, a viewer that is still
 * there gets an error that makes it reconnect, to the warden this time.
 */
async function logWhileStopped(request: Parameters<Routes['logs']>[0]): Promise<null> {
  const { vm, params, options } = request;
  const { isOutdated, detail } = await vm.stateWhileStopped();
  let { after } = params;
  async function* lines(): AsyncGenerator<Buffer> {
    const lineOf = (entry: LogEntry): Buffer => Buffer.from(`${JSON.stringify(entry)}\n`);
    for await (const row of isOutdated ? [] : rowsOf(vm.files.log)) {
      const entry = logEntrySchema.safeParse(row).data;
      if (!entry || entry.seq <= after) continue;
      after = entry.seq;
      yield lineOf(entry);
    }
    if (isOutdated && detail) yield lineOf({ seq: after, at: vm.context.clock.now(), kind: 'notice', text: detail });
  }
  await options.output?.(lines());
  if (!params.forever) return null;
  while (!isBilled(await vm.record())) await sleep(vm.context.clock, SECOND, options.signal);
  await sleep(vm.context.clock, SECOND, options.signal);
  throw new LidhopError('host_unreachable', `The VM of ${vm.id} is starting.`);
}

/**
 * For each of a warden's calls: whether it starts a stopped VM, and what it does to the VM's expiry, firewall and
 * record.
 */
export const SANDBOX_ROUTES: Routes = {
  status: stateIfRunning,
  checkpoint: stateIfRunning,
  history: stateIfRunning,
  stopIfFinished: stateIfRunning,
  setExpiry: stateIfRunning,
  readCheckpoint: sendIfRunning,
  exportCheckpoint: sendIfRunning,
  refresh: sendIfRunning,
  terminal: sendIfRunning,
  ports: sendIfRunning,
  port: sendIfRunning,
  retire: sendIfRunning,
  logs: (request) => ifRunning(request, request.send, () => logWhileStopped(request)),

  wait: (request) =>
    ifRunning(
      request,
      async (call) => {
        const { state, isAtRest } = await request.send(call);
        return { state: await request.vm.recordState(state), isAtRest };
      },
      async () => ({ state: await request.vm.stateWhileStopped(), isAtRest: true }),
    ),

  fill: startAndSend,
  exec: startAndSend,
  copyIn: startAndSend,
  copyOut: startAndSend,
  setUp: startAndRecord,
  rehearse: startAndRecord,
  goOnSleep: startAndRecord,
  endAgent: startAndRecord,
  release: startAndRecord,
  settle: askWhoOwns,
  dismiss: askWhoOwns,
  send: sendStartingAgent,
  answer: sendStartingAgent,
  cancelInstruction: startAndRecord,
  resume: sendStartingAgent,
  resumeCutOff: sendStartingAgent,
  openTerminal: sendStartingAgent,

  prepare: ({ vm, params, send }) =>
    vm.withGate(async (call) => {
      await shortenLifetime(vm);
      await requireLifetime(vm, SHORT_TASK_LIFE_MS);
      await vm.files.patch({ spec: params.spec, extendedMs: 0 });
      const state = await vm.recordState(await send(call, await admitKeys(vm, params)));
      await vm.files.patch({ mayHoldWork: false });
      return state;
    }),

  go: ({ vm, params: { sessions }, send }) =>
    vm.withGate(async (call) => {
      await makeTimeForAgent(vm, call);
      // First, since the answer may be lost.
      if (sessions) await changeTerms(vm, { question: sessions.question, otherSessions: sessions.otherSessions });
      return vm.recordState(await send(call));
    }),

  standBy: ({ vm, params, send }) =>
    vm.withGate(async (call) => {
      const record = await vm.record();
      // The agent is part of the VM's name.
      if ((params.session.agent ?? record.agent) !== record.agent)
        throw new LidhopError('wrong_state', `The VM of ${vm.id} was made for another agent.`);
      await requireLifetime(vm, SHORT_TASK_LIFE_MS);
      const spec = record.spec ? withSessions(record.spec, params.session) : undefined;
      if (spec) await addAgents(vm, call, spec);
      const state = await send(call, await admitKeys(vm, params, spec));
      await vm.files.change((now) => now && { ...now, spec: now.spec && withSessions(now.spec, params.session) });
      return vm.recordState(state);
    }),

  renew: ({ vm, params: { arms, leaseMs }, send }) =>
    vm.withGate(async (call) => {
      const { isAccepted, state } = await send(call);
      const { spec } = await vm.record();
      // Not waited for: a slow provider must not cost the lease. The warden knows how long the VM really has.
      if (arms && spec && state.ownership.armed)
        void vm
          .ensureLifetime(standbyLifetime(spec, leaseMs ?? 0))
          .catch(logIgnored(`extend the life of the VM of ${vm.id}`));
      return { isAccepted, state: await vm.recordState(state) };
    }),

  extend: ({ vm, params: { byMs, budgetUsd }, send }) =>
    vm.withGate(async (call) => {
      const [state, record] = await Promise.all([call('status', { id: vm.id }), vm.record()]);
      const terms = budgetUsd === undefined ? {} : { budgetUsd };
      if (isUp(state) && state.deadline !== null) {
        const lifeMs = lifeFor(workLeftMs(record, state) + (byMs ?? 0), { ...(record.spec ?? state.spec), ...terms });
        const leftMs = await vm.ensureLifetime(lifeMs);
        if (byMs !== undefined && leftMs < lifeMs - SLACK_MS) throw ceilingError(vm, leftMs);
      }
      const extended = await send(call);
      await changeTerms(vm, terms, byMs);
      return vm.recordState(extended);
    }),

  setNetwork: ({ vm, params: { network }, send }) =>
    vm.withGate(async (call) => {
      const { spec } = await vm.recordState(await call('status', { id: vm.id }));
      const urls = await modelUrlsOf(vm, spec);
      await applyAllowedHosts(vm, allowedHostsOf(network, ...urls), allowedHostsOf(spec.network, ...urls));
      await changeTerms(vm, { network });
      return vm.recordState(await send(call));
    }),

  async pause(request) {
    const { vm } = request;
    if ((await stateIfRunning(request)).state !== 'paused') throw stoppedError(vm);
    return stopVmNow(request);
  },

  async stop(request) {
    const { vm } = request;
    try {
      // A paused agent has yet to be ended.
      if ((await stateIfRunning(request)).state === 'paused') await startAndRecord(request);
    } catch (error) {
      if (!hasCode(error, 'host_unreachable', 'protocol', 'sandbox_failed')) throw error;
      await forceStopVm(vm);
      return vm.stateWhileStopped();
    }
    return stopVmNow(request);
  },
};

/** The user asked for the bill to end, so a provider's failure to stop the VM is thrown to them. */
async function stopVmNow({ vm, options }: { vm: SandboxVm; options: CallOptions }): Promise<WardenState> {
  await stopVmIfIdle(vm);
  const ask = async (call: HostCaller): Promise<WardenState> => vm.recordState(await call('status', { id: vm.id }));
  return isBilled(await vm.record())
    ? ifRunning({ vm, options }, ask, () => vm.stateWhileStopped())
    : vm.stateWhileStopped();
}
