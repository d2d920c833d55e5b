import { appendFile, rename, rm } from 'node:fs/promises';
import { type LogEntry, logEntrySchema, LONGEST_EVENT } from '../../../shared/model/warden-state';
import type { LogEvent } from '../../../shared/rules/warden/draft';
import { clip } from '../../../shared/text/plain-text';
import { MEGABYTE } from '../../../shared/text/quantities';
import { type Deferred, deferred, SerialQueue } from '../../system/async';
import { type Clock, systemClock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { lstatIfExists } from '../../system/files';
import { lastRowsOf, rowsOf } from '../../system/json-rows';

/** Two files of this size are kept. */
const FILE_BYTES = 4 * MEGABYTE;
const RECENT_ENTRIES = 100;

/** The agent's events, numbered so that a reader who lost the link can go on without a gap or a repeat. */
export class EventLog {
  private readonly writes = new SerialQueue();
  private readonly recent: LogEntry[] = [];
  private growth: Deferred<void> = deferred();

  private constructor(
    private readonly file: string,
    private lastSeq: number,
    private bytes: number,
    private readonly clock: Clock,
  ) {}

  static async open(file: string, clock: Clock = systemClock): Promise<EventLog> {
    let lastSeq = 0;
    for (const path of [`${file}.old`, file])
      for await (const row of lastRowsOf(path)) lastSeq = Number(row.seq) || lastSeq;
    return new EventLog(file, lastSeq, (await lstatIfExists(file))?.size ?? 0, clock);
  }

  get grew(): Promise<void> {
    return this.growth.promise;
  }

  /** Resolves once written, so that a flood of events waits for the disk instead of filling memory. */
  add({ kind, text, sessionId, questionId }: LogEvent): Promise<void> {
    const entry = {
      seq: ++this.lastSeq,
      at: this.clock.now(),
      kind,
      text: clip(text, LONGEST_EVENT),
      sessionId,
      questionId,
    };
    if (this.recent.push(entry) > RECENT_ENTRIES) this.recent.shift();
    this.growth.resolve();
    this.growth = deferred();
    return this.writes
      .run(() => this.append(`${JSON.stringify(entry)}\n`))
      .catch(logIgnored('write the sandbox’s log'));
  }

  private async append(line: string): Promise<void> {
    if (this.bytes > FILE_BYTES) {
      this.bytes = 0;
      await rename(this.file, `${this.file}.old`);
    }
    this.bytes += Buffer.byteLength(line);
    await appendFile(this.file, line, { mode: 0o600 });
  }

  /** For a sandbox that is reused. The numbers go on rising. */
  clear(): Promise<void> {
    this.recent.length = 0;
    return this.writes.run(async () => {
      this.bytes = 0;
      for (const path of [`${this.file}.old`, this.file]) await rm(path, { force: true });
    });
  }

  flushed(): Promise<void> {
    return this.writes.run(() => Promise.resolve());
  }

  async after(seq: number): Promise<LogEntry[]> {
    if (seq >= (this.recent[0]?.seq ?? this.lastSeq + 1) - 1) return this.recent.filter((entry) => entry.seq > seq);
    return this.writes.run(async () => {
      const entries: LogEntry[] = [];
      for (const path of [`${this.file}.old`, this.file]) {
        for await (const row of rowsOf(path)) {
          const entry = logEntrySchema.safeParse(row).data;
          if (entry && entry.seq > seq) entries.push(entry);
        }
      }
      return entries;
    });
  }
}
