import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, LidhopError, reportOf } from '../../shared/model/errors';
import { type AppEvent, type AppState, INITIAL_STATE, type WindowDestination } from '../../shared/protocol/app-api';
import { SECOND } from '../../shared/text/quantities';
import type { Notice } from '../../shared/view/notice';
import {
  askGuard,
  createEngine,
  type Engine,
  type GuardStatus,
  log,
  Overview,
  type ProgressReporter,
  releaseHostsWithin,
  takeMessages,
} from '../engine';
import { type AppPowers, type RunningGuard, startGuard } from '../guard';
import { SerialQueue, Wakeup } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { type Action, ActionQueue } from './action-queue';
import { LogCache } from './log-cache';
import { NoticeList } from './notices';
import { OpenPorts } from './ports';
import { SshPrompts } from './ssh-prompts';

/** What only the desktop app can do. */
export interface Desktop extends AppPowers {
  facts(): Promise<NonNullable<AppState['desktop']>>;
  setLaunchAtLogin(isOn: boolean): Promise<void>;
  /** Returns what it did, in words. */
  installCommand(): Promise<string>;
  installUpdate(): Promise<void>;
  openLink(url: string): Promise<void>;
  quit(): void;
}

const HOST_POLL_MS = { whileWorking: 2 * SECOND, whileIdle: 30 * SECOND };
const STOP_VMS_TIMEOUT_MS = 20 * SECOND;
/** The least time between two refreshes or two progress updates, so that a burst of events causes only one. */
const THROTTLE_MS = 100;

/** Changes when a sandbox comes, goes or changes its state, which is when the hosts are worth asking at once. */
const sandboxSummary = ({ sandboxes }: Pick<AppState, 'sandboxes'>): string =>
  sandboxes.map(({ id, work, state }) => id + work + state).join();

/** Holds what the tray and every window show, and runs the guard. It knows nothing of Electron. */
export class App {
  state: AppState = INITIAL_STATE;
  readonly sshPrompts = new SshPrompts((question) => this.update({ question }));
  readonly engine: Engine = createEngine(this.sshPrompts);
  readonly openPorts = new OpenPorts(this.engine);
  readonly logs = new LogCache();
  /** Undefined while another process runs the guard. */
  runningGuard?: RunningGuard;
  /** Where a window that has been opened, but has not loaded yet, is to go. */
  destination: WindowDestination | null = null;
  private readonly listeners = new Set<(event: AppEvent) => void>();
  private readonly actions = new ActionQueue();
  private readonly cancellations = new Map<string, AbortController>();
  private readonly wakeups = { local: new Wakeup(), hosts: new Wakeup() };
  private readonly overview = new Overview(this.engine, () => this.wakeups.local.wake());
  private readonly refreshes = new SerialQueue();
  private readonly notices = new NoticeList(this.engine.home);
  private isClosed = false;

  constructor(readonly desktop?: Desktop) {}

  /** Runs two loops, so that a slow host doesn't hold up what is known on this computer. */
  start(): void {
    void this.repeat(this.wakeups.local, async () => {
      await this.refresh();
      return this.overview.pollMs;
    });
    void this.repeat(this.wakeups.hosts, async () => {
      const isAnyUp = await this.overview.hosts.ask();
      this.wakeups.local.wake();
      return isAnyUp ? HOST_POLL_MS.whileWorking : HOST_POLL_MS.whileIdle;
    });
  }

  /** `work` returns how long to wait before its next run, unless `wakeup` ends the wait. */
  private async repeat(wakeup: Wakeup, work: () => Promise<number>): Promise<void> {
    while (!this.isClosed) {
      const waitMs = await work().catch(logIgnored('refresh what the app shows'));
      await sleep(THROTTLE_MS);
      await wakeup.wait(waitMs ?? HOST_POLL_MS.whileWorking);
    }
  }

  /** Disarms every standby. Returns the repos where that failed. */
  async close(): Promise<string[]> {
    this.isClosed = true;
    this.overview.close();
    this.openPorts.keepOnlyFor([]);
    const armedRepos = (await this.refreshes.run(async () => this.runningGuard?.close())) ?? [];
    await releaseHostsWithin(this.engine, STOP_VMS_TIMEOUT_MS);
    return armedRepos;
  }

  /** Disarms every standby, and starts no guard until `work` has ended. */
  withoutGuard(work: () => Promise<void>): Promise<void> {
    return this.refreshes.run(async () => {
      await this.runningGuard?.close();
      this.runningGuard = undefined;
      await work();
    });
  }

  listen(listener: (event: AppEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  emit(event: AppEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  /** The computer has woken from sleep. */
  wake(): void {
    if (this.runningGuard) this.runningGuard.guard.wake();
    else this.onWake();
  }

  private onWake(): void {
    this.overview.reports.noteWake();
    this.wakeups.hosts.wake();
    this.wakeups.local.wake();
  }

  async dismissReports(ids: readonly string[]): Promise<void> {
    await this.refreshes.run(async () => {
      for (const report of this.state.reports)
        if (ids.includes(report.view.id)) await this.overview.reports.dismiss(report);
    });
    await this.refresh();
  }

  readNotices(keys: readonly string[]): Promise<void> {
    this.notices.markRead(keys);
    return this.refresh();
  }

  /** Runs one of the user's actions, showing its progress under `id`. */
  perform<T>(id: string, doing: string, work: (watcher: ProgressReporter) => Promise<T>): Promise<T> {
    return this.enqueue({ id, doing, isMove: false }, work);
  }

  /** As `perform`, for a handoff or a return: the lid must stay open, and other actions on `id` are refused. */
  performMove<T>(id: string, doing: string, work: (watcher: ProgressReporter) => Promise<T>): Promise<T> {
    return this.enqueue({ id, doing, isMove: true }, work);
  }

  private enqueue<T>(action: Action, work: (watcher: ProgressReporter) => Promise<T>): Promise<T> {
    return this.actions.run(action, () => this.performNow(action, work));
  }

  private async performNow<T>(
    { id, doing, isMove }: Action,
    work: (watcher: ProgressReporter) => Promise<T>,
  ): Promise<T> {
    const cancel = new AbortController();
    const show = (status: { doing: string; detail: string }): void =>
      this.update({ busy: { ...this.state.busy, [id]: { ...status, isMove } } });
    let detailShownAt = 0;
    const detail = (text: string): void => {
      if (Date.now() - detailShownAt < THROTTLE_MS) return;
      detailShownAt = Date.now();
      show({ doing: this.state.busy[id]?.doing ?? doing, detail: text });
    };
    this.cancellations.set(id, cancel);
    show({ doing, detail: '' });
    try {
      return await this.sshPrompts.allowDuring(() =>
        work({ progress: (text) => show({ doing: text, detail: '' }), detail, signal: cancel.signal }),
      );
    } catch (error) {
      const { code, message } = reportOf(error);
      log(this.engine.home, `app: ${doing}: [${code}] ${message}`);
      throw error;
    } finally {
      await this.refresh();
      this.cancellations.delete(id);
      this.update({ busy: Object.fromEntries(Object.entries(this.state.busy).filter(([other]) => other !== id)) });
      this.wakeups.hosts.wake();
    }
  }

  cancel(id: string): void {
    this.cancellations.get(id)?.abort(new LidhopError('cancelled', 'Cancelled. Nothing has moved.'));
  }

  /** Reads this computer's own files. A failure shows as the state's `problem`. */
  refresh(): Promise<void> {
    return this.refreshes.run(async () => {
      if (this.isClosed) return;
      try {
        const guardStatus = await this.askOrBecomeGuard();
        const facts = await this.overview.read(guardStatus);
        if (sandboxSummary(facts) !== sandboxSummary(this.state)) this.wakeups.hosts.wake();
        const desktop = (await this.desktop?.facts()) ?? null;
        for (const message of await takeMessages(this.engine.home))
          this.announce({ ...message, sandbox: null, offers: null });
        const { unread, toAnnounce } = await this.notices.update({ ...this.state, ...facts }, Date.now());
        this.update({ ...facts, notices: unread, desktop, isLoaded: true, problem: null });
        for (const notice of toAnnounce) this.announce(notice);
      } catch (error) {
        this.update({ problem: reportOf(error) });
      }
    });
  }

  /** `lidhop guard` may be running. The app starts a guard of its own as soon as that one ends. */
  private async askOrBecomeGuard(): Promise<GuardStatus | undefined> {
    if (this.runningGuard) return this.runningGuard.status();
    const otherGuard = await askGuard(this.engine.home);
    if (otherGuard && !otherGuard.isStandIn) return otherGuard;
    const { hasOtherDisplay, makeWindow } = this.desktop ?? {};
    try {
      this.runningGuard = await startGuard(this.engine, {
        hasOtherDisplay,
        makeWindow,
        onChange: this.guardChangeListener(),
        onNotice: (notice) => this.announce(notice),
        onWake: () => this.onWake(),
      });
    } catch (error) {
      if (!hasCode(error, 'guard_running')) throw error;
    }
    return this.runningGuard?.status();
  }

  /** The guard reports often. The listener refreshes and logs only when something is different. */
  private guardChangeListener(): () => void {
    let lastStatus = '';
    let lastLogged = '';
    return () => {
      const status = this.runningGuard?.status();
      const statusText = JSON.stringify(status);
      if (statusText !== lastStatus) this.wakeups.local.wake();
      lastStatus = statusText;
      const states = status?.protections.map(({ repo, state, reason }) => `${repo}: ${reason ?? state}`).join();
      if (!states || states === lastLogged) return;
      lastLogged = states;
      log(this.engine.home, `guard: ${states}`);
    };
  }

  /** A notice with a key is in the list already, for as long as it is true. Any other stays there until it is read. */
  announce(notice: Notice): void {
    log(this.engine.home, `app: ${notice.title}`);
    const key = notice.key ?? this.notices.add(notice, Date.now());
    if (notice.key === undefined) this.wakeups.local.wake();
    this.emit({ kind: 'notice', notice: { ...notice, key } });
  }

  private update(patch: Partial<AppState>): void {
    const state = { ...this.state, ...patch };
    if (patch.sandboxes) this.openPorts.keepOnlyFor(patch.sandboxes);
    if (JSON.stringify(state) === JSON.stringify(this.state)) return;
    this.state = state;
    this.emit({ kind: 'state', state });
  }
}
