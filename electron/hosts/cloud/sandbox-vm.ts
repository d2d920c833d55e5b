import { isDeepStrictEqual } from 'node:util';
import { SHORT_TASK_LIFE_MS, SLACK_MS } from '../../../shared/model/cloud-providers';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { CloudHost } from '../../../shared/model/host';
import type { WardenState } from '../../../shared/model/warden-state';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { VmFiles, type VmRecord } from '../../store/vm-records';
import { ignore, pollUntil, SerialQueue } from '../../system/async';
import type { DriverContext, HostCaller } from '../driver';
import type { Provider, Vm } from './provider';
import { openVmLink, type VmLink } from './vm-link';
import { asStarted, asStopped, isBilled, newNote, pictureOf, stoppedPicture, withState } from './vm-state';

const CHANGE_MS = 3 * MINUTE;
/** Connecting starts a VM that has stopped meanwhile, so a look keeps clear of its expiry, and of a stop under way. */
const NEAR_EXPIRY_MS = 15 * SECOND;
const STOPPING_MS = MINUTE;
const KEEP_ALIVE_MS = 30 * SECOND;
/** A plan's ceiling is asked about no more often than this. */
const AT_CEILING_MS = MINUTE;

const withoutTimes = (state: WardenState | null): unknown =>
  state && {
    ...state,
    updatedAt: 0,
    meter: [state.meter.startedAt, state.meter.tokensUsd],
    ownership: state.ownership.owner,
  };

/** One sandbox's VM, from this process: whether it runs, the link to its gate, and how long its provider lets it live. */
export class SandboxVm {
  readonly files: VmFiles;
  private vm?: Vm;
  private link?: VmLink;
  private uses = 0;
  private isHolding = false;
  private keepAlive?: NodeJS.Timeout;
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
  }

  private get lost(): LidhopError {
    return new LidhopError('sandbox_lost', `${this.host.name} no longer has the VM of ${this.id}.`);
  }

  async note(): Promise<VmRecord> {
    return (await this.files.read()) ?? this.noteOf(await this.listed());
  }

  noteOf(vm: Vm): Promise<VmRecord> {
    return this.files.change((note) => {
      const known = note ?? newNote(vm, this.host.name, Date.now());
      return known.handle === vm.handle ? known : { ...known, handle: vm.handle };
    });
  }

  /** Undefined only when the provider has answered, and doesn't have it. */
  async find(): Promise<Vm | undefined> {
    const note = await this.files.read();
    const all = await this.provider.list(note?.handle ? [note.handle] : []);
    return all.find(({ id, maker }) => id === this.id && maker === (note?.maker ?? maker));
  }

  async listed(): Promise<Vm> {
    const vm = await this.find();
    if (!vm || vm.status === 'failed') throw this.lost;
    return vm;
  }

  async known(): Promise<Vm> {
    return this.vm ?? this.listed();
  }

  private async openLink(): Promise<VmLink | undefined> {
    const note = await this.files.read();
    // A stopped VM's link may never say that it has closed.
    if (!note || !isBilled(note) || (note.expiresAt ?? Infinity) < Date.now()) this.disconnect();
    return this.link?.peer.isOpen ? this.link : undefined;
  }

  async connect(vm: Vm, isFresh = false): Promise<VmLink> {
    this.disconnect();
    this.vm = vm;
    const now = Date.now();
    await this.noteOf(vm);
    await this.files.change((note) => {
      const started = note && asStarted(vm.status === 'running' ? note : asStopped(note, now), now);
      return started && { ...started, expiresAt: vm.status === 'running' ? (vm.expiresAt ?? started.expiresAt) : null };
    });
    this.cappedAt = 0;
    return (this.link = await openVmLink(this.context, this.host, this.provider.shellOf(vm), this.id, isFresh));
  }

  disconnect(): void {
    this.link?.peer.close();
    this.link = undefined;
  }

  /** A recovery makes another VM with the same id. */
  forget(): void {
    this.disconnect();
    this.vm = undefined;
  }

  expectLife(withinMs: number): void {
    this.link?.peer.expectLife(withinMs);
  }

  /** Its gate, or undefined if it is stopped. This never starts it. `listed` saves asking the provider again. */
  async look(listed?: Vm, waitMs = CHANGE_MS): Promise<HostCaller | undefined> {
    if (listed && listed.status !== 'running' && !this.isHolding) this.disconnect();
    const open = await this.openLink();
    if (open) return open.call;
    const vm = listed ?? (await this.listed());
    const connectIfRunning = async (): Promise<HostCaller | undefined> => {
      const [link, note] = [await this.openLink(), await this.noteOf(vm)];
      const now = Date.now();
      const isEnding = (vm.expiresAt ?? Infinity) < now + NEAR_EXPIRY_MS || (note.restedAt ?? 0) > now - STOPPING_MS;
      if (link || (vm.status === 'running' && !isEnding)) return (link ?? (await this.connect(vm))).call;
      if (vm.status === 'stopped' && !(await this.files.isHeld()))
        await this.files.change((old) => old && asStopped(old, now));
      return undefined;
    };
    return this.files.withVmLock(connectIfRunning, waitMs);
  }

  /** Its gate. This starts it if it is stopped, and it stays up until `work` is done. */
  use<T>(work: (call: HostCaller) => Promise<T>): Promise<T> {
    return this.whileHeld(async () => work(((await this.openLink()) ?? (await this.wake())).call));
  }

  private async wake(): Promise<VmLink> {
    const link = await this.files.withVmLock(async () => {
      const open = await this.openLink();
      if (open) return open;
      let vm = await this.listed();
      const isSteady = async (): Promise<boolean> =>
        vm.status !== 'changing' || (vm = await this.listed()).status !== 'changing';
      if (await pollUntil(isSteady, CHANGE_MS, SECOND)) return this.connect(vm);
      throw new LidhopError(
        'host_unreachable',
        `The VM of ${this.id} is still starting or stopping.`,
        'Try again later.',
      );
    }, 2 * CHANGE_MS);
    await this.keepFor(SHORT_TASK_LIFE_MS);
    return link;
  }

  async whileHeld<T>(work: () => Promise<T>): Promise<T> {
    this.uses++;
    try {
      await this.holding.run(async () => {
        if (this.isHolding) return;
        // Alone, so that a process that has just found it unheld has also finished stopping it.
        await this.files.withVmLock(() => this.files.hold(), 2 * CHANGE_MS);
        this.isHolding = true;
        const keepAlive = (): unknown => this.uses > 0 && this.vm && this.keepFor(SHORT_TASK_LIFE_MS).catch(ignore);
        this.keepAlive = setInterval(keepAlive, KEEP_ALIVE_MS).unref();
      });
      return await work();
    } finally {
      if (--this.uses === 0) this.onUnused();
    }
  }

  /** Unless it is in use here. */
  letGo(): Promise<void> {
    return this.holding.run(async () => {
      if (this.uses > 0 || !this.isHolding) return;
      this.isHolding = false;
      clearInterval(this.keepAlive);
      await this.files.letGo();
    });
  }

  /** Keeps the provider's deadline at least `lifeMs` away, and the warden told of it. Returns how far away it is. */
  keepFor(lifeMs: number): Promise<number> {
    return this.lengthening.run(async () => {
      let expiresAt = (await this.note()).expiresAt ?? 0;
      if (expiresAt < Date.now() + lifeMs && Date.now() > this.cappedAt + AT_CEILING_MS) {
        const [vm, askedAt] = [await this.known(), Date.now()];
        const leftMs = await this.provider.lengthen(vm, lifeMs + SLACK_MS);
        if (leftMs < lifeMs) this.cappedAt = Date.now();
        expiresAt = askedAt + leftMs;
        await this.files.patch({ expiresAt });
      }
      const { link, id } = this;
      if (link && link.toldExpiry !== expiresAt) {
        await link.call('setExpiry', { id, inMs: expiresAt - Date.now() }).then(
          () => (link.toldExpiry = expiresAt),
          // A fresh VM has no warden yet.
          (error: Error) => hasCode(error, 'sandbox_lost') || Promise.reject(error),
        );
      }
      return expiresAt - Date.now();
    });
  }

  /** Notes the warden's word, for when the VM can't be asked, and returns it as everything above should see it. */
  async learn(state: WardenState): Promise<WardenState> {
    const now = Date.now();
    let note = await this.note();
    // An answer that was under way as the VM was stopped is older than the note.
    const update = (old: VmRecord | undefined): VmRecord | undefined =>
      old && isBilled(old) ? withState(old, state, now) : old;
    if (!isDeepStrictEqual(withoutTimes(note.state), withoutTimes(state)))
      note = (await this.files.change(update)) ?? note;
    return pictureOf(this.host.provider, withState(note, state, now), state, now);
  }

  async whileStopped(): Promise<WardenState> {
    return stoppedPicture(this.host.provider, await this.note(), Date.now());
  }

  /** `last` is its warden's last word, where that is certain. The caller is `alone` with it. */
  async stop(last: WardenState | undefined): Promise<void> {
    const vm = await this.known();
    this.disconnect();
    await this.provider.stop(vm);
    const now = Date.now();
    await this.files.change(
      (note) =>
        note && (last ? { ...asStopped(withState(note, last, now), now), restedAt: now } : asStopped(note, now)),
    );
  }
}
