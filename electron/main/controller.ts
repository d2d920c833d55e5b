import type { AppRequest, AppState } from '../../shared/api';
import { hasCode, LidhopError, reportOf } from '../../shared/errors';
import { LOCAL, LOCAL_CAVEAT } from '../../shared/host';
import type { Engine, Progress } from '../engine/engine';
import { handOff } from '../engine/handoff/hand-off';
import { planHandoff } from '../engine/handoff/plan';
import { Overview } from '../engine/overview';
import { bringBack, type ReturnRequest } from '../engine/return/bring-back';
import { Serial } from '../system/async';
import { confirmHandoff, confirmWarnings, notify, offerMerge, showError, showReturn } from './dialogs';

const LOOK_EVERY_MS = 1500;
const ASK_HOSTS_EVERY_MS = 3000;

/** Holds what the tray and the window show, and carries out what either asks for. */
export class Controller {
  state: AppState = { isLoaded: false, sessions: [], sandboxes: [], busy: {}, missingSetup: [], problem: null };
  private readonly overview: Overview;
  private readonly looks = new Serial();

  constructor(
    private readonly engine: Engine,
    private readonly onChange: (state: AppState) => void,
  ) {
    this.overview = new Overview(engine);
  }

  /** Two loops, so that a slow host doesn't hold up what is known locally. Both end with the app. */
  start(): void {
    const repeat = (work: () => Promise<unknown>, pauseMs: number): void => {
      void work()
        .catch((error: unknown) => this.update({ problem: reportOf(error) }))
        .finally(() => setTimeout(() => repeat(work, pauseMs), pauseMs));
    };
    repeat(() => this.look(), LOOK_EVERY_MS);
    repeat(() => this.overview.askHosts().then(() => this.look()), ASK_HOSTS_EVERY_MS);
  }

  request(request: AppRequest): void {
    if (request.action === 'refresh') this.onChange(this.state);
    else void this.whileBusy(request.id, (progress) => this[request.action](request.id, progress));
  }

  private update(patch: Partial<AppState>): void {
    const next = { ...this.state, ...patch };
    if (JSON.stringify(next) !== JSON.stringify(this.state)) this.onChange((this.state = next));
  }

  private look(): Promise<void> {
    return this.looks.run(async () => {
      const [sessions, sandboxes, missingSetup] = await Promise.all([
        this.overview.sessions(),
        this.overview.sandboxes(),
        this.overview.missingSetup(),
      ]);
      this.update({ isLoaded: true, sessions, sandboxes, missingSetup, problem: null });
    });
  }

  private async whileBusy(id: string, work: (progress: Progress) => Promise<void>): Promise<void> {
    if (id in this.state.busy) return;
    const progress: Progress = (message) => this.update({ busy: { ...this.state.busy, [id]: message } });
    progress('Checking');
    try {
      await work(progress).finally(() => this.look());
    } catch (error) {
      if (!hasCode(error, 'cancelled')) await showError(error);
    }
    this.update({ busy: Object.fromEntries(Object.entries(this.state.busy).filter(([other]) => other !== id)) });
  }

  private async handOff(id: string, progress: Progress): Promise<void> {
    const session = this.state.sessions.find((candidate) => candidate.id === id);
    if (!session) throw new LidhopError('no_session', 'That session is no longer open.');
    const trustRepo = (wider: string[]): Promise<boolean> =>
      confirmWarnings('This repo’s .lidhop.json asks for more than your defaults.', wider, 'Grant');
    const plan = await planHandoff(this.engine, {
      cwd: session.repo,
      agent: session.agent,
      session: id,
      terms: {},
      trustRepo,
    });
    if (!(await confirmHandoff(plan.preview))) return;
    const view = await handOff(this.engine, plan, { progress });
    notify(
      `Handed off to ${view.id}`,
      view.host === LOCAL ? LOCAL_CAVEAT : `The agent is working on ${view.host}. You can close the lid.`,
    );
  }

  private async bringBack(id: string, progress: Progress): Promise<void> {
    const confirm = async (warnings: string[]): Promise<void> => {
      if (!(await confirmWarnings(`Bring ${id} back?`, warnings, 'Bring back')))
        throw new LidhopError('cancelled', 'Cancelled.');
    };
    // From the app's own folder: a sandbox whose repo is not on this computer must not land in whichever one it was started in.
    const request: ReturnRequest = { id, cwd: '/', strategy: 'plain', progress, confirm };
    let result = await bringBack(this.engine, request);
    if (!result.applied) {
      if (!(await offerMerge(result))) return;
      result = await bringBack(this.engine, { ...request, strategy: 'merge' });
    }
    await this.look();
    await showReturn(result);
  }
}
