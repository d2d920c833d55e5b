import { createReadStream } from 'node:fs';
import { NEWLINE, split } from '../system/byte-reader';
import { exists, lstatIfExists } from '../system/files';
import { LONGEST_ROW, parseRow, type Row } from '../system/json-rows';
import type { SessionPlace } from './session-place';
import { type TranscriptFormat, transcriptOf } from './transcript';

/** The whole rows of a growing file from `start` on, and where they end. With `mentioning`, only those that hold one of those words. */
export async function rowsFrom(path: string, start: number, mentioning = ['']): Promise<{ rows: Row[]; end: number }> {
  const size = (await lstatIfExists(path))?.size ?? 0;
  const rows: Row[] = [];
  let end = start;
  if (size <= start) return { rows, end };
  for await (const line of split(createReadStream(path, { start, end: size - 1 }), NEWLINE)) {
    // Half a last line is read again once it is whole.
    if (end + line.length >= size) break;
    end += line.length + 1;
    if (line.length < LONGEST_ROW && mentioning.some((word) => line.includes(word))) rows.push(parseRow(line) ?? {});
  }
  return { rows, end };
}

/** Reads what an agent in its own terminal UI adds to its transcript. */
export class TranscriptObserver {
  private transcript?: string;
  private offset = 0;
  /** How far the sessions that are no longer open were read, by id. */
  private readonly earlierOffsets = new Map<string, number>();

  private constructor(
    private readonly format: TranscriptFormat,
    private place: SessionPlace,
  ) {}

  /** Begins at the end of the transcript as it is now. */
  static async start(format: TranscriptFormat, place: SessionPlace): Promise<TranscriptObserver> {
    const observer = new TranscriptObserver(format, place);
    observer.transcript = await transcriptOf(format, place);
    observer.offset = await observer.transcriptSize();
    return observer;
  }

  /** The new rows, and the session that they are of. `openId` is the one that the UI says it has open. */
  async poll(openId = this.place.id): Promise<{ sessionId: string; rows: Row[] }> {
    await this.followSession(openId);
    return { rows: await this.newRows(), sessionId: this.place.id };
  }

  private async transcriptSize(): Promise<number> {
    return (await lstatIfExists(this.transcript ?? ''))?.size ?? 0;
  }

  /** The user may open another session, and a transcript moves when its session enters a worktree. */
  private async followSession(id: string): Promise<void> {
    if (id === this.place.id && (await exists(this.transcript ?? ''))) return;
    // A session that has had no prompt yet has no transcript, and can't be resumed.
    const transcript = await transcriptOf(this.format, { ...this.place, id });
    if (!transcript) return;
    this.transcript = transcript;
    if (id === this.place.id) return;
    this.earlierOffsets.set(this.place.id, this.offset);
    this.offset = this.earlierOffsets.get(id) ?? 0;
    this.place = { ...this.place, id };
  }

  private async newRows(): Promise<Row[]> {
    const { rows, end } = await rowsFrom(this.transcript ?? '', this.offset);
    this.offset = end;
    return rows;
  }
}
