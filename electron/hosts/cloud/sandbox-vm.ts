import { isDeepStrictEqual } from 'node:util';
import { SHORT_TASK_LIFE_MS, SLACK_MS } from '../../../shared/model/cloud-providers';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { CloudHost } from '../../../shared/model/host';
import type { WardenState } from '../../../shared/model/warden-state';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { VmFiles, type VmRecord } from '../../store/vm-records';
import { pollUntil, SerialQueue } from '../../system/async';
import type { Clock, Timer } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import type { DriverContext, HostCaller } from '../driver';
import type { ListedVm, Provider } from './provider';
import { openVmLink, type VmLink } from './vm-link';
import { asStarted, asStopped, isBilled, newVmRecord, stoppedState, trustedState, withState } from './vm-state';

/** How long a VM may take to start or to stop. */
const CHANGE_MS = 3 * MINUTE;
/**
 * Connecting starts a VM that has stopped meanwhile. So `gateIfRunning` avoids one that is about to expire or is
 * stopping.
 */
const NEAR_EXPIRY_MS = 15 * SECOND;
const STOPPING_MS = MINUTE;
const KEEP_ALIVE_MS = 30 * SECOND;
/** Once a VM has met its plan's time ceiling, more time is asked for no more often than this. */
const AT_CEILING_MS = MINUTE;

/** A state without the parts that change at every report, which are not worth a write to the disk. */
const withoutTimes = (state: WardenState | null): unknown =>
  state && {
    ...state,
    updatedAt: 0,
    meter: [state.meter.startedAt, state.meter.tokensUsd],
    ownership: state.ownership.owner,
  };

/**
 * One sandbox's VM, as this process uses it: whether it runs, the link to its gate, and when its provider will stop it.
 */
export class SandboxVm {
  readonly files: VmFiles;
  private readonly clock: Clock;
  private lastListing?: ListedVm;
  private link?: VmLink;
  private uses = 0;
  private isHolding = false;
  private keepAlive?: Timer;
  private cappedAt = 0;
  private readonly lengthening = new SerialQueue();
  private readonly holding = new SerialQueue();

  constructor(
    readonly context: DriverContext,
    readonly host: CloudHost,
    readonly provider: Provider,
    readonly id: string,
    /** Called when the last use has ended. */
    private readonly onUnused: () => void,
  ) {
    this.files = new VmFiles(context.home, host.provider, id);
    this.clock = context.clock;
  }

  private get lostError(): LidhopError {
    return new LidhopError('sandbox_lost', `${this.host.name} no longer has the VM of ${this.id}.`);
  }

  async record(): Promise<VmRecord> {
    return (await this.files.read()) ?? this.recordListed(await this.requireListed());
  }

  /** Makes sure that a VM which the provider has listed has a record here, with its handle. */
  recordListed(listed: ListedVm): Promise<VmRecord> {
    return this.files.change((record) => {
      const known = record ?? newVmRecord(listed, this.host.name, this.clock.now());
      return known.handle === listed.handle ? known : { ...known, handle: listed.handle };
    });
  }

  /** Undefined only when the provider has answered, and doesn't have the VM. */
  async findListed(): Promise<ListedVm | undefined> {
    const record = await this.files.read();
    const all = await this.provider.list(record?.handle ? [record.handle] : []);
    return all.find(({ id, maker }) => id === this.id && maker === (record?.maker ?? maker));
  }

  async requireListed(): Promise<ListedVm> {
    const listed = await this.findListed();
    if (!listed || listed.status === 'failed') throw this.lostError;
    return listed;
  }

  /** The VM as it was listed when this process connected to it. Its status and expiry may be out of date. */
  async lastListed(): Promise<ListedVm> {
    return this.lastListing ?? this.requireListed();
  }

  private async liveLink(): Promise<VmLink | undefined> {
    const record = await this.files.read();
    // A stopped VM's link may never say that it has closed.
    if (!record || !isBilled(record) || (record.expiresAt ?? Infinity) < this.clock.now()) this.disconnect();
    return this.link?.peer.isOpen ? this.link : undefined;
  }

  /** This starts a stopped VM. The caller holds the VM's lock. */
  async connect(listed: ListedVm, isFresh = false): Promise<VmLink> {
    this.disconnect();
    this.lastListing = listed;
    const now = this.clock.now();
    await this.recordListed(listed);
    await this.files.change((record) => {
      const started = record && asStarted(listed.status === 'running' ? record : asStopped(record, now), now);
      return (
        started && {
          ...started,
          expiresAt: listed.status === 'running' ? (listed.expiresAt ?? started.expiresAt) : null,
        }
      );
    });
    this.cappedAt = 0;
    this.link = await openVmLink(this.context, this.host, this.provider.shellOf(listed), this.id, isFresh);
    return this.link;
  }

  disconnect(): void {
    this.link?.peer.close();
    this.link = undefined;
  }

  /** Forgets the connection and the listing, since a recovery makes another VM with the same id. */
  reset(): void {
    this.disconnect();
    this.lastListing = undefined;
  }

  expectLife(withinMs: number): void {
    this.link?.peer.expectLife(withinMs);
  }

  /** Calls to the VM's gate, or undefined if the VM is stopped. This never starts it. `fromListing` saves a request. */
  async gateIfRunning(fromListing?: ListedVm, waitMs = CHANGE_MS): Promise<HostCaller | undefined> {
    if (fromListing && fromListing.status !== 'running' && !this.isHolding) this.disconnect();
    const open = await this.liveLink();
    if (open) return open.call;
    const listed = fromListing ?? (await this.requireListed());
    const connectIfRunning = async (): Promise<HostCaller | undefined> => {
      const link = await this.liveLink();
      const record = await this.recordListed(listed);
      const now = this.clock.now();
      const isEnding =
        (listed.expiresAt ?? Infinity) < now + NEAR_EXPIRY_MS || (record.restedAt ?? 0) > now - STOPPING_MS;
      if (link || (listed.status === 'running' && !isEnding)) return (link ?? (await this.connect(listed))).call;
      if (listed.status === 'stopped' && !(await this.files.isHeld()))
        await this.files.change((old) => old && asStopped(old, now));
      return undefined;
    };
    return this.files.withVmLock(connectIfRunning, waitMs);
  }

  /** Starts the VM if it is stopped, and keeps it running until `work` is done. */
  withGate<T>(work: (call: HostCaller) => Promise<T>): Promise<T> {
    return this.whileHeld(async () => work(((await this.liveLink()) ?? (await this.wake())).call));
  }

  private async wake(): Promise<VmLink> {
    const link = await this.files.withVmLock(async () => {
      const open = await this.liveLink();
      if (open) return open;
      let listed = await this.requireListed();
      const isSteady = async (): Promise<boolean> => {
        if (listed.status === 'changing') listed = await this.requireListed();
        return listed.status !== 'changing';
      };
      if (await pollUntil(isSteady, CHANGE_MS, SECOND, this.clock)) return this.connect(listed);
      throw new LidhopError(
        'host_unreachable',
        `The VM of ${this.id} is still starting or stopping.`,
        'Try again later.',
      );
    }, 2 * CHANGE_MS);
    await this.ensureLifetime(SHORT_TASK_LIFE_MS);
    return link;
  }

  /** Keeps every process on this computer from stopping the VM, and keeps its expiry ahead, while `work` runs. */
  async whileHeld<T>(work: () => Promise<T>): Promise<T> {
    this.uses++;
    try {
      await this.holding.run(async () => {
        if (this.isHolding) return;
        // Under the VM's lock, so that a process which has just found the VM unheld has also finished stopping it.
        await this.files.withVmLock(() => this.files.hold(), 2 * CHANGE_MS);
        this.isHolding = true;
        this.keepAlive = this.clock
          .every(KEEP_ALIVE_MS, () => {
            if (this.uses > 0 && this.lastListing)
              void this.ensureLifetime(SHORT_TASK_LIFE_MS).catch(logIgnored(`extend the life of the VM of ${this.id}`));
          })
          .unref();
      });
      return await work();
    } finally {
      this.uses--;
      if (this.uses === 0) this.onUnused();
    }
  }

  /** Lets other processes stop the VM again, unless this process is still using it. */
  releaseHold(): Promise<void> {
    return this.holding.run(async () => {
      if (this.uses > 0 || !this.isHolding) return;
      this.isHolding = false;
      this.keepAlive?.cancel();
      await this.files.releaseHold();
    });
  }

  /**
   * Keeps the VM's expiry at least `lifeMs` away, as far as the plan allows, and tells the warden. Returns how far away
   * it is.
   */
  ensureLifetime(lifeMs: number): Promise<number> {
    return this.lengthening.run(async () => {
      let expiresAt = (await this.record()).expiresAt ?? 0;
      if (expiresAt < this.clock.now() + lifeMs && this.clock.now() > this.cappedAt + AT_CEILING_MS) {
        const listed = await this.lastListed();
        const askedAt = this.clock.now();
        const leftMs = await this.provider.lengthen(listed, lifeMs + SLACK_MS);
        if (leftMs < lifeMs) this.cappedAt = this.clock.now();
        expiresAt = askedAt + leftMs;
        await this.files.patch({ expiresAt });
      }
      const { link, id } = this;
      if (link && link.toldExpiry !== expiresAt) {
        try {
          await link.call('setExpiry', { id, inMs: expiresAt - this.clock.now() });
          link.toldExpiry = expiresAt;
        } catch (error) {
          // A fresh VM has no warden yet.
          if (!hasCode(error, 'sandbox_lost')) throw error;
        }
      }
      return expiresAt - this.clock.now();
    });
  }

  /** Saves what the warden reported, for when the VM can't be asked. Returns the state that callers may rely on. */
  async recordState(state: WardenState): Promise<WardenState> {
    const now = this.clock.now();
    let record = await this.record();
    // An answer that was under way as the VM was stopped is older than the record.
    const update = (old: VmRecord | undefined): VmRecord | undefined =>
      old && isBilled(old) ? withState(old, state, now) : old;
    if (!isDeepStrictEqual(withoutTimes(record.state), withoutTimes(state)))
      record = (await this.files.change(update)) ?? record;
    return trustedState(this.host.provider, withState(record, state, now), state, now);
  }

  async stateWhileStopped(): Promise<WardenState> {
    return stoppedState(this.host.provider, await this.record(), this.clock.now());
  }

  /** `last` is the warden's final state, if that is certain. The caller holds the VM's lock. */
  async stop(last: WardenState | undefined): Promise<void> {
    const listed = await this.lastListed();
    this.disconnect();
    await this.provider.stop(listed);
    const now = this.clock.now();
    await this.files.change(
      (record) =>
        record && (last ? { ...asStopped(withState(record, last, now), now), restedAt: now } : asStopped(record, now)),
    );
  }
}
