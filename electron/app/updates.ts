import { hasCode, LidhopError, messageOf, reportOf } from '../../shared/model/errors';
import { HOUR, MINUTE } from '../../shared/text/quantities';
import { UPDATE_ACTION } from '../../shared/view/app-status';
import { log, whileNothingMoves } from '../engine';
import type { App } from './app';

/** The installed app's source of newer releases. */
export interface Updater {
  /** Installing asks for an administrator's password, so it is never done unasked. */
  needsPassword: boolean;
  /** Returns the version of a newer release, once that is on the disk. */
  download(): Promise<string | undefined>;
  /** Resolves as the app quits, to be started again. */
  install(isUnattended: boolean): Promise<void>;
}

const CHECK_EVERY_MS = 6 * HOUR;
const TRY_INSTALLING_EVERY_MS = MINUTE;

/** Downloads new releases, and decides when one may be installed. */
export class Updates {
  /** The version that has been downloaded. */
  ready: string | null = null;
  private hasFailed = false;

  constructor(
    private readonly app: Pick<App, 'engine' | 'state' | 'announce' | 'perform' | 'withoutGuard' | 'runningGuard'>,
    private readonly updater: Updater,
    private readonly isWindowOpen: () => boolean,
  ) {}

  start(): void {
    const { clock } = this.app.engine;
    void this.check();
    clock.every(CHECK_EVERY_MS, () => void this.check());
    clock.every(TRY_INSTALLING_EVERY_MS, () => void this.installIfUnnoticed());
  }

  /** Fails with `busy` while a session is moving, or would be left unprotected. */
  install(isUnattended = false): Promise<void> {
    const { app } = this;
    const install = (): Promise<void> =>
      this.updater.install(isUnattended).catch((error: unknown) => {
        const hint = 'Lidhop is running on as it was. Try again, or install the new release by hand.';
        throw new LidhopError('install_failed', `The update was not installed (${messageOf(error)}).`, hint);
      });
    return app.perform(UPDATE_ACTION, 'Updating', () =>
      whileNothingMoves(app.engine.home, () => {
        const isMoving = Object.values(app.state.busy).some(({ isMove }) => isMove);
        if (!isMoving && !app.runningGuard?.guard.mayMove) return app.withoutGuard(install);
        const message = isMoving ? 'A session is moving.' : 'An agent is at work, and would be unprotected meanwhile.';
        throw new LidhopError('busy', message, 'Update when it has finished.');
      }),
    );
  }

  private async check(): Promise<void> {
    const { app } = this;
    try {
      const version = await this.updater.download();
      if (version === undefined || version === this.ready) return;
      this.ready = version;
      this.hasFailed = false;
      const body = 'To install it, choose “Update and restart” in the menu or in Settings.';
      app.announce({ title: `Lidhop ${version} is ready`, body, sandbox: null, offers: null });
    } catch (error) {
      log(app.engine.home, `app: no update could be fetched: ${messageOf(error)}`);
    }
  }

  /** An open session may run Lidhop's program, as its terminal or its MCP server, which an installer would end. */
  private async installIfUnnoticed(): Promise<void> {
    const { isLoaded, sessions, sandboxes, busy } = this.app.state;
    const isInUse =
      !isLoaded ||
      this.isWindowOpen() ||
      sessions.some(({ activity }) => activity !== null) ||
      sandboxes.some(({ work }) => work === 'away') ||
      Object.keys(busy).length > 0;
    if (this.ready === null || this.hasFailed || this.updater.needsPassword || isInUse) return;
    await this.install(true).catch((error: unknown) => {
      if (hasCode(error, 'busy')) return;
      this.hasFailed = true;
      const { message, hint } = reportOf(error);
      this.app.announce({ title: 'Lidhop was not updated', body: `${message} ${hint}`, sandbox: null, offers: null });
    });
  }
}
