import type { ModelKey } from '../../../shared/model/credential';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { CloudHost, Host } from '../../../shared/model/host';
import { sandboxIdSchema, type Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import { type Check, HOST_CALLS, WARDEN_CALLS } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { agentVersionHere } from '../../agents/version';
import { ignore, SerialQueue } from '../../system/async';
import type { Handlers } from '../../wire/calls';
import type { CallOptions } from '../../wire/peer';
import type { DriverContext, HostCaller, HostDriver } from '../driver';
import { checkAccount } from './checks';
import { discardVm, holdsSession, keyFor, makeVm } from './create-vm';
import { canServe, requireLife, standbyLife } from './lifetime';
import { listVms } from './listing';
import type { Provider } from './provider';
import { loadProvider } from './providers';
import { SANDBOX_ROUTES, type WardenCall } from './sandbox-calls';
import { SandboxVm } from './sandbox-vm';
import { restIfUnused, StillBilled } from './stop-idle-vm';

/** Longer than the guard takes between renewals, and than the gaps in one command. */
const LINGER_MS = 15 * SECOND;

type HostRoutes = {
  [M in keyof typeof HOST_CALLS]: (
    params: Parameters<Handlers<typeof HOST_CALLS>[M]>[0],
  ) => ReturnType<Handlers<typeof HOST_CALLS>[M]>;
};

/** A cloud account as one host. It answers the host's own calls here, and passes each sandbox's to that one's VM. */
export class Cloud implements HostDriver {
  /** What the user should hear, of things done or failed beside what they asked for. */
  readonly notices: string[] = [];
  private readonly machines = new Map<string, SandboxVm>();
  private readonly restsDue = new Map<SandboxVm, NodeJS.Timeout>();
  private readonly used = new Set<SandboxVm>();
  private readonly rests = new SerialQueue();

  constructor(
    readonly context: DriverContext,
    readonly host: CloudHost,
    readonly provider: Provider,
  ) {}

  machine(id: string): SandboxVm {
    const known = this.machines.get(sandboxIdSchema.parse(id));
    if (known) return known;
    const machine: SandboxVm = new SandboxVm(this.context, this.host, this.provider, id, () => {
      this.used.add(machine);
      this.restIn(machine, LINGER_MS);
    });
    this.machines.set(id, machine);
    return machine;
  }

  readonly call: HostCaller = async (method, params, options = {}) => {
    if (!Object.hasOwn(WARDEN_CALLS, method))
      return ((await (this.routes[method as keyof HostRoutes] as (params: unknown) => unknown)(params)) ??
        null) as never;
    const route = SANDBOX_ROUTES[method as 'status'];
    const machine = this.machine((params as { id: string }).id);
    const send = (call: HostCaller, key?: ModelKey): Promise<unknown> =>
      call(method, { ...(params as object), ...(key && { key }) } as never, options);
    const result = await route({ machine, params, options, send } as WardenCall<WardenState, { id: string }>);
    // The lid often closes next, and a rest that waited would then wait for the provider's deadline.
    if (method === 'release') void this.rest(machine);
    return result as never;
  };

  private readonly routes: HostRoutes = {
    check: () => checkAccount(this.host, this.provider),
    list: async () => ({ sandboxes: await listVms(this), unreadable: [] }),
    create: ({ spec }) => makeVm(this.machine(spec.id), spec),
    remove: ({ id, onlyIfUnused }) => this.remove(id, onlyIfUnused),
    // Each VM is given what it needs as it is made, and nothing of Lidhop's is in the account but those.
    provision: ignore,
    installAgents: ignore,
    leave: ignore,
    keepKeys: () => [],
    debugLog: () => [],

    // The sign-in is all that can be tried before there is a VM to pay for.
    preflight: async ({ agent }) => {
      const [agentVersion] = await Promise.all([agentVersionHere(agent), this.provider.list([])]);
      return { agentVersion, sizeEnforceable: true, freeMemory: Infinity, freeDisk: Infinity };
    },

    proveKey: ({ id, key, ...trial }) => {
      if (id === undefined) throw new LidhopError('no_sandbox', 'On a cloud, a key is tried from a sandbox’s VM.');
      const machine = this.machine(id);
      return machine.use(async (call) => call('proveKey', { ...trial, key: await keyFor(machine, key) }));
    },
  };

  private async remove(id: string, onlyIfUnused = false): Promise<void> {
    const machine = this.machine(id);
    if (onlyIfUnused && ((await machine.files.read())?.mayHoldWork ?? true)) {
      const ask = (options: CallOptions): Promise<WardenState | undefined> =>
        this.call('status', { id }, options).catch((error: Error) =>
          hasCode(error, 'sandbox_lost') ? undefined : Promise.reject(error),
        );
      const seen = await ask({});
      const state = seen?.isOutdated ? await ask({ mayWake: true }) : seen;
      if (state?.ownership.owner === 'sandbox') throw holdsSession(id);
    }
    await discardVm(machine);
  }

  /** Whether the VM of a returned sandbox, or of an earlier standby, will do for this handoff. */
  async canReuse(id: string, next: Omit<Spec, 'id'>): Promise<boolean> {
    return canServe(this.host.provider, await this.machine(id).files.read(), next, Date.now());
  }

  /** Removes a VM that holds no work, without holding up the caller. */
  async discard(id: string): Promise<void> {
    await this.machine(id).files.patch({ isDiscarded: true });
    void this.rest(this.machine(id));
  }

  /** A standby is armed only once its VM will outlive the lease and the deadline, as far as the plan allows. */
  async readyToArm(id: string, leaseMs: number): Promise<void> {
    const machine = this.machine(id);
    await machine.use(async () => {
      const { spec, mayHoldWork } = await machine.note();
      if (spec) await requireLife(machine, standbyLife(spec, leaseMs));
      if (!mayHoldWork) await machine.files.patch({ mayHoldWork: true });
    });
  }

  /** A look's wish for a rest gives way to the wait that follows a use. */
  restIn(machine: SandboxVm, delayMs: number): void {
    if (delayMs === 0 && this.restsDue.has(machine)) return;
    clearTimeout(this.restsDue.get(machine));
    this.restsDue.set(machine, setTimeout(() => void this.rest(machine), delayMs).unref());
  }

  /** Stops its VM now, unless that is in use. */
  rest(machine: SandboxVm): Promise<void> {
    clearTimeout(this.restsDue.get(machine));
    this.restsDue.delete(machine);
    return this.rests.run(() =>
      // After any other failure the sandbox shows as running or unreachable, and the next look tries again.
      restIfUnused(machine).catch((error: unknown) => {
        if (error instanceof StillBilled) this.notices.push(`${error.message} ${error.hint}`);
      }),
    );
  }

  /** Stops, without the usual wait, the VMs that this process leaves with nothing to do. */
  async finish(): Promise<void> {
    await Promise.all([...new Set([...this.restsDue.keys(), ...this.used])].map((machine) => this.rest(machine)));
    await this.rests.run(() => Promise.resolve());
  }

  dropDead(withinMs: number): void {
    for (const machine of this.machines.values()) machine.expectLife(withinMs);
  }

  stopIfIdle(id: string): Promise<void> {
    return this.rest(this.machine(id));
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
  return new Cloud(context, host, await loadProvider(host, context));
}
