import type { SentKeys } from '../../../shared/model/credential';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { type CloudHost, type Host, requireTakesLogins } from '../../../shared/model/host';
import { sandboxIdSchema, type Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { type Check, HOST_CALLS, WARDEN_CALLS } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { localAgentVersion } from '../../agents/version';
import { noop, SerialQueue } from '../../system/async';
import type { Timer } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import type { Handlers } from '../../wire/calls';
import type { CallOptions } from '../../wire/peer';
import type { DriverContext, HostCaller, HostDriver } from '../driver';
import { checkAccount } from './checks';
import { createVm, discardVm } from './create-vm';
import { canServe, requireLifetime, standbyLifetime } from './lifetime';
import { type CloudAccount, debugLogOfVms, listVms } from './listing';
import type { Provider } from './provider';
import { loadProvider } from './providers';
import { SANDBOX_ROUTES, type WardenRequest } from './sandbox-calls';
import { SandboxVm } from './sandbox-vm';
import { StillBilledError, stopVmIfIdle } from './stop-idle-vm';
import { keyFor } from './vm-agents';

/** How long a VM stays up after a use: longer than the guard takes between renewals, and than the gaps in one command. */
const LINGER_MS = 15 * SECOND;

type HostRoutes = {
  [M in keyof typeof HOST_CALLS]: (
    params: Parameters<Handlers<typeof HOST_CALLS>[M]>[0],
    options: CallOptions,
  ) => ReturnType<Handlers<typeof HOST_CALLS>[M]>;
};

/** A cloud account as one host. The host's own calls are answered here, and a sandbox's calls go to that sandbox's VM. */
class CloudDriver implements HostDriver, CloudAccount {
  readonly notices: string[] = [];
  private readonly vms = new Map<string, SandboxVm>();
  private readonly scheduledStops = new Map<SandboxVm, Timer>();
  private readonly usedVms = new Set<SandboxVm>();
  private readonly stops = new SerialQueue();

  constructor(
    readonly context: DriverContext,
    readonly host: CloudHost,
    readonly provider: Provider,
  ) {}

  vm(id: string): SandboxVm {
    const known = this.vms.get(sandboxIdSchema.parse(id));
    if (known) return known;
    const vm: SandboxVm = new SandboxVm(this.context, this.host, this.provider, id, () => {
      this.usedVms.add(vm);
      this.scheduleStop(vm, LINGER_MS);
    });
    this.vms.set(id, vm);
    return vm;
  }

  // The casts stand for what the two tables of routes guarantee: each route has its method's own types.
  readonly call: HostCaller = async (method, params, options = {}) => {
    if (!Object.hasOwn(WARDEN_CALLS, method)) {
      const hostRoute = this.hostRoutes[method as keyof HostRoutes] as (
        params: unknown,
        options: CallOptions,
      ) => unknown;
      return ((await hostRoute(params, options)) ?? null) as never;
    }
    const route = SANDBOX_ROUTES[method as 'status'];
    const vm = this.vm((params as { id: string }).id);
    const send = (call: HostCaller, keys?: SentKeys): Promise<unknown> =>
      call(method, { ...(params as object), ...keys } as never, options);
    const result = await route({ vm, params, options, send } as WardenRequest<WardenState, { id: string }>);
    // The lid often closes right after a return. If the stop were put off, the VM would be billed until its expiry.
    if (method === 'release') void this.stopIfIdle(vm.id);
    return result as never;
  };

  private readonly hostRoutes: HostRoutes = {
    check: () => checkAccount(this.host, this.provider),
    list: async () => ({ sandboxes: await listVms(this), unreadable: [] }),
    cachedPacks: (params) => this.vm(params.id).withGate((call) => call('cachedPacks', params)),
    cachePack: (params, options) => this.vm(params.id).withGate((call) => call('cachePack', params, options)),
    create: ({ spec }) => createVm(this.vm(spec.id), spec),
    remove: ({ id, onlyIfUnused }) => this.remove(id, onlyIfUnused),
    // Each VM is given what it needs as it is made, and the account holds nothing of Lidhop's but VMs.
    provision: noop,
    installAgents: noop,
    leave: noop,
    buildDevcontainer: () => ({ warnings: [], lacking: [] }),
    keepKeys: () => [],
    signIn: () => void requireTakesLogins(this.host),
    signOut: () => false,
    setNotifyTargets: noop,
    testNotifyTargets: () => [],
    provePush: () => {
      throw new LidhopError('push_unavailable', 'In a VM the agent could read the forge’s token.');
    },
    findPrograms: () => null,
    debugLog: ({ lines }) => debugLogOfVms(this, lines),

    // The sign-in is all that can be tried before there is a VM to pay for.
    preflight: async ({ agent }) => {
      const [agentVersion] = await Promise.all([localAgentVersion(agent), this.provider.list([])]);
      return { agentVersion, sizeEnforceable: true, freeMemory: Infinity, freeDisk: Infinity };
    },

    proveKey: ({ id, key, ...trial }) => {
      if (id === undefined) throw new LidhopError('no_sandbox', 'On a cloud, a key is tried from a sandbox’s VM.');
      const vm = this.vm(id);
      return vm.withGate(async (call) => call('proveKey', { ...trial, key: await keyFor(vm, trial.agent, key) }));
    },
  };

  private async remove(id: string, onlyIfUnused = false): Promise<void> {
    const vm = this.vm(id);
    if (onlyIfUnused && ((await vm.files.read())?.mayHoldWork ?? true)) {
      const ask = (options: CallOptions): Promise<WardenState | undefined> =>
        this.call('status', { id }, options).catch((error: Error) =>
          hasCode(error, 'sandbox_lost') ? undefined : Promise.reject(error),
        );
      const lastKnown = await ask({});
      const state = lastKnown?.isOutdated ? await ask({ mayWake: true }) : lastKnown;
      if (state?.ownership.owner === 'sandbox') throw new LidhopError('work_not_home', `${id} holds a session.`);
    }
    await discardVm(vm);
  }

  async canReuse(id: string, next: Omit<Spec, 'id'>): Promise<boolean> {
    return canServe(this.host.provider, await this.vm(id).files.read(), next, this.context.clock.now());
  }

  async discard(id: string): Promise<void> {
    await this.vm(id).files.patch({ isDiscarded: true });
    void this.stopIfIdle(id);
  }

  /** A standby is armed only once its VM will outlive the lease and the deadline, as far as the plan allows. */
  async readyToArm(id: string, leaseMs: number): Promise<void> {
    const vm = this.vm(id);
    await vm.withGate(async () => {
      const { spec, mayHoldWork } = await vm.record();
      if (spec) await requireLifetime(vm, standbyLifetime(spec, leaseMs));
      if (!mayHoldWork) await vm.files.patch({ mayHoldWork: true });
    });
  }

  /** The VM is stopped only if it is idle then. A stop with no delay doesn't replace one that is waiting after a use. */
  scheduleStop(vm: SandboxVm, delayMs: number): void {
    if (delayMs === 0 && this.scheduledStops.has(vm)) return;
    this.scheduledStops.get(vm)?.cancel();
    this.scheduledStops.set(vm, this.context.clock.after(delayMs, () => void this.stopIfIdle(vm.id)).unref());
  }

  stopIfIdle(id: string): Promise<void> {
    const vm = this.vm(id);
    this.scheduledStops.get(vm)?.cancel();
    this.scheduledStops.delete(vm);
    return this.stops.run(() =>
      stopVmIfIdle(vm).catch((error: unknown) => {
        if (error instanceof StillBilledError) this.notices.push(`${error.message} ${error.hint}`);
        // After any other failure the sandbox shows as running or unreachable, and the next listing tries again.
        else logIgnored(`stop the VM of ${id}`)(error);
      }),
    );
  }

  async finish(): Promise<void> {
    const vms = new Set([...this.scheduledStops.keys(), ...this.usedVms]);
    await Promise.all(Array.from(vms, ({ id }) => this.stopIfIdle(id)));
    await this.stops.run(() => Promise.resolve());
  }

  dropDead(withinMs: number): void {
    for (const vm of this.vms.values()) vm.expectLife(withinMs);
  }

  takeNotices(): string[] {
    return this.notices.splice(0);
  }

  /** Connecting to a VM would start it, and its bill. */
  warmUp(): Promise<void> {
    return Promise.resolve();
  }

  validate(): Promise<Host> {
    return Promise.resolve(this.host);
  }

  async checkAccountKey(key: string): Promise<Check[]> {
    return checkAccount(this.host, await loadProvider(this.host, this.context, key));
  }
}

export async function openDriver(host: CloudHost, context: DriverContext): Promise<HostDriver> {
  return new CloudDriver(context, host, await loadProvider(host, context));
}
