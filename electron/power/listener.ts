/** What an operating system's adapter tells the guard. Doubled, late and missing calls do no harm. */
export interface PowerListener {
  /**
   * Sleep, shutdown, or a lid that will cause sleep. It resolves within a few seconds, and the system may then go on.
   * `isCurrent` says that this can't be an old event, delivered after the wake.
   */
  sleep(event?: { isCurrent: boolean }): Promise<void>;
  wake(): void;
  /** Why the system won't wait for `sleep`, or null once it will again. */
  onDelayRefused?: (why: string | null) => void;
  /** Whether a second display is connected, which only the app can tell. */
  hasOtherDisplay?: () => boolean;
}

export interface PowerAdapter {
  /** The lid is watched, and held, only while something is armed. */
  setArmed(isArmed: boolean): void;
  /** Whether programs are running only for a moment of the system's own upkeep, under a lid that is still shut. */
  isInDarkWake?(): boolean;
  close(): void;
}

const LID_POLL_MS = 1000;

/** Turns readings of the lid into events. */
export class LidWatch {
  isShut = false;
  private hasReportedSleep = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly listener: PowerListener,
    /** Whether the system sleeps when the lid shuts. With an external display it usually doesn't. */
    private readonly causesSleep: () => Promise<boolean> | boolean,
  ) {}

  /** `isCurrent` is for a reading that was just taken, as opposed to a message that may have waited. */
  async report(isShut: boolean, isCurrent: boolean): Promise<void> {
    if (isShut === this.isShut) return;
    this.isShut = isShut;
    if (isShut) {
      this.hasReportedSleep = !this.listener.hasOtherDisplay?.() && (await this.causesSleep());
      if (this.hasReportedSleep) await this.listener.sleep({ isCurrent });
    } else if (this.hasReportedSleep) this.listener.wake();
  }

  /** Calls `readLid` now and every second from then on. Undefined stops that. */
  poll(readLid: (() => void) | undefined): void {
    clearInterval(this.timer);
    this.timer = readLid && setInterval(readLid, LID_POLL_MS);
    readLid?.();
  }
}
