import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, LidhopError, reportOf } from '../../shared/model/errors';
import { type AppEvent, type AppState, type Destination, INITIAL_STATE } from '../../shared/protocol/app-api';
import { SECOND } from '../../shared/text/quantities';
import { standingNotices } from '../../shared/view/app-status';
import type { Notice } from '../../shared/view/notice';
import { createEngine, type Engine } from '../engine/engine';
import type { Watcher } from '../engine/handoff/standby';
import { Overview } from '../engine/overview';
import { type AppPowers, askGuard, type GuardStatus, type RunningGuard, startGuard } from '../guard/service';
import { log } from '../store/log';
import { takeMessages } from '../store/messages';
import { finishesWithin, SerialQueue, Wakeup } from '../system/async';
import { type Action, ActionQueue } from './action-queue';
import { Questions } from './questions';

/** What only the desktop app can do. */
export interface Desktop extends AppPowers {
  facts(): Promise<NonNullable<AppState['desktop']>>;
  setLaunchAtLogin(isOn: boolean): Promise<void>;
  /** Returns what it did, in words. */
  installCommand(): Promise<string>;
  openLink(url: string): Promise<void>;
  quit(): void;
}

const ASK_HOSTS_MS = { whileWorking: 2 * SECOND, atRest: 30 * SECOND };
const STOP_VMS_MS = 20 * SECOND;
/** Lets a burst of file events be one look. */
const PACE_MS = 100;

/** Holds what the tray and every window show, and runs the guard. It knows nothing of Electron. */
export class App {
  state: AppState = INITIAL_STATE;
  readonly questions = new Questions((question) => this.update({ question }));
  readonly engine: Engine = createEngine(this.questions);
  running?: RunningGuard;
  /** For a window that was opened in order to go there, and has yet to load. */
  destination: Destination | null = null;
  private readonly listeners = new Set<(event: AppEvent) => void>();
  private readonly actions = new ActionQueue();
  private readonly cancels = new Map<string, AbortController>();
  private readonly bells = { local: new Wakeup(), hosts: new Wakeup() };
  private readonly overview = new Overview(this.engine, () => this.bells.local.wake());
  private readonly looks = new SerialQueue();
  private told?: Map<string, Notice>;
  private away = new Set<string>();
  private isClosed = false;

  constructor(readonly desktop?: Desktop) {}

  /** Two loops, so that a slow host doesn't hold up what is known here. */
  start(): void {
    const repeat = async (bell: Wakeup, work: () => Promise<number>): Promise<void> => {
      while (!this.isClosed) {
        const restMs = await work().catch(() => ASK_HOSTS_MS.whileWorking);
        await sleep(PACE_MS);
        await bell.wait(restMs);
      }
    };
    void repeat(this.bells.local, () => this.refresh().then(() => this.overview.restMs));
    void repeat(this.bells.hosts, async () => {
      const isAnyUp = await this.overview.hosts.ask();
      this.bells.local.wake();
      return isAnyUp ? ASK_HOSTS_MS.whileWorking : ASK_HOSTS_MS.atRest;
    });
  }

  /** Disarms every standby. Returns the repos where that failed. */
  async close(): Promise<string[]> {
    this.isClosed = true;
    this.overview.close();
    const armed = (await this.looks.run(async () => this.running?.close())) ?? [];
    await finishesWithin(this.engine.hosts.finish(), STOP_VMS_MS);
    this.engine.hosts.close();
    return armed;
  }

  listen(listener: (event: AppEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  emit(event: AppEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  wake(): void {
    this.running?.guard.wake();
    this.bells.hosts.wake();
  }

  /** Runs one of the user's actions, showing its progress under `id`. */
  perform<T>(id: string, doing: string, work: (watcher: Watcher) => Promise<T>, isMove = false): Promise<T> {
    const action = { id, doing, isMove };
    return this.actions.run(action, () => this.performNow(action, work));
  }

  private async performNow<T>({ id, doing, isMove }: Action, work: (watcher: Watcher) => Promise<T>): Promise<T> {
    const cancel = new AbortController();
    const show = (status: { doing: string; detail: string }): void =>
      this.update({ busy: { ...this.state.busy, [id]: { ...status, isMove } } });
    let shownAt = 0;
    const detail = (text: string): void => {
      if (Date.now() - shownAt < PACE_MS) return;
      shownAt = Date.now();
      show({ doing: this.state.busy[id]?.doing ?? doing, detail: text });
    };
    this.cancels.set(id, cancel);
    show({ doing, detail: '' });
    try {
      return await this.questions.whileAsking(() =>
        work({ progress: (text) => show({ doing: text, detail: '' }), detail, signal: cancel.signal }),
      );
    } catch (error) {
      const { code, message } = reportOf(error);
      log(this.engine.home, `app: ${doing}: [${code}] ${message}`);
      throw error;
    } finally {
      await this.refresh();
      this.cancels.delete(id);
      this.update({ busy: Object.fromEntries(Object.entries(this.state.busy).filter(([other]) => other !== id)) });
      this.bells.hosts.wake();
    }
  }

  cancel(id: string): void {
    this.cancels.get(id)?.abort(new LidhopError('cancelled', 'Cancelled. Nothing has moved.'));
  }

  /** Reads this computer's own files. A failure shows as the state's problem. */
  refresh(): Promise<void> {
    return this.looks.run(async () => {
      if (this.isClosed) return;
      try {
        const guarded = await this.askOrBecomeGuard();
        const facts = await this.overview.read(guarded);
        const awayIds = ({ sandboxes }: Pick<AppState, 'sandboxes'>): string =>
          sandboxes.map(({ id, work, state }) => id + work + state).join();
        if (awayIds(facts) !== awayIds(this.state)) this.bells.hosts.wake();
        this.update({ ...facts, desktop: (await this.desktop?.facts()) ?? null, isLoaded: true, problem: null });
        this.tellNews();
        for (const message of await takeMessages(this.engine.home))
          this.tell({ ...message, sandbox: null, offers: null });
      } catch (error) {
        this.update({ problem: reportOf(error) });
      }
    });
  }

  /** `lidhop guard` may hold the post. The app takes it as soon as that ends. */
  private async askOrBecomeGuard(): Promise<GuardStatus | undefined> {
    if (this.running) return this.running.status();
    const guarded = await askGuard(this.engine.home);
    if (guarded && !guarded.isStandIn) return guarded;
    const { hasOtherDisplay, makeWindow } = this.desktop ?? {};
    let [said, logged] = ['', ''];
    const onChange = (): void => {
      const now = JSON.stringify(this.running?.status());
      if (now !== said) this.bells.local.wake();
      const states = this.running?.guard.protections().map(({ repo, state, reason }) => `${repo}: ${reason ?? state}`);
      if (states?.length && states.join() !== logged) log(this.engine.home, `guard: ${(logged = states.join())}`);
      said = now;
    };
    try {
      this.running = await startGuard(this.engine, {
        hasOtherDisplay,
        makeWindow,
        onChange,
        onNotice: (notice) => this.tell(notice),
      });
    } catch (error) {
      if (!hasCode(error, 'guard_running')) throw error;
    }
    return this.running?.status();
  }

  tell(notice: Notice): void {
    log(this.engine.home, `app: ${notice.title}`);
    this.emit({ kind: 'notice', notice });
  }

  private tellNews(): void {
    const standing = standingNotices(this.state, Date.now());
    // A sandbox that is new to the list and automatic has just been announced by the guard, with all of this.
    const isAnnounced = ({ sandbox }: Notice): boolean =>
      this.state.sandboxes.some(({ id, automatic }) => id === sandbox && automatic && !this.away.has(id));
    for (const [key, notice] of standing)
      if (this.told && !this.told.has(key) && !isAnnounced(notice)) this.tell(notice);
    this.told = standing;
    this.away = new Set(this.state.sandboxes.flatMap(({ id, work }) => (work === 'away' ? id : [])));
  }

  private update(patch: Partial<AppState>): void {
    const state = { ...this.state, ...patch };
    if (JSON.stringify(state) !== JSON.stringify(this.state)) this.emit({ kind: 'state', state: (this.state = state) });
  }
}
