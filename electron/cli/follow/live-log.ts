import type { LogEntry } from '../../../shared/model/warden-state';
import { logPieces, type TextPiece } from '../../../shared/view/log-text';
import { type Engine, followLog, type SandboxHandle } from '../../engine';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';

const OUTPUT_LINES = 8;
/** A whole night's log arrives at once, and only its end is shown. The agent shows all of it when it reopens. */
const MOST_AT_ONCE = 30;
const BATCH_MS = 50;

/** Prints one session's steps as the sandbox's agent takes them. */
export class LiveLog {
  private readonly stopped = new AbortController();
  private unprinted: LogEntry[] = [];

  constructor(
    engine: Engine,
    sandbox: SandboxHandle,
    sessionId: string,
    private readonly print: (...lines: TextPiece[][]) => void,
  ) {
    const onEntry = (entry: LogEntry): Promise<void> => {
      if ((entry.sessionId ?? sessionId) !== sessionId) return Promise.resolve();
      if (this.unprinted.length === 0) engine.clock.after(BATCH_MS, () => this.flush());
      this.unprinted = [...this.unprinted.slice(1 - MOST_AT_ONCE), entry];
      return Promise.resolve();
    };
    void followLog(engine, sandbox, { onLink: noop, signal: this.stopped.signal }, onEntry).catch(
      logIgnored(`follow the log of ${sandbox.record.id}`),
    );
  }

  flush(): void {
    const entries = this.unprinted.splice(0);
    if (entries.length > 0 && !this.stopped.signal.aborted)
      this.print(...entries.map((entry) => logPieces(entry, OUTPUT_LINES)));
  }

  stop(): void {
    this.flush();
    this.stopped.abort();
  }
}
