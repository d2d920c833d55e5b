import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../../../shared/model/warden-state';
import { SECOND } from '../../../shared/text/quantities';
import { type Activity, findTranscript, type SessionPlace } from '../../agents/definition';
import { HEADLESS_AGENTS } from '../../agents/headless';
import { ignore } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { exists, lstatIfExists } from '../../system/files';
import { LONGEST_ROW, parseRow, type Row } from '../../system/json-rows';
import { type Keeper, sessionPlace, withCurrentSession } from './keeper';
import { setCurrentSession } from './sessions';

const LOOK_MS = 300;
/** An agent that was given a prompt reads as idle until it has taken it up. */
const TAKE_UP_MS = 20 * SECOND;

/** Follows an agent that runs in its own terminal UI, which reports nothing, through its transcript and records. */
export class Observer {
  activity: Activity = 'idle';
  private offset = 0;
  private expectedUntil = 0;
  private transcript?: string;
  /** How far the conversations that are no longer open were read. */
  private readonly offsets = new Map<string, number>();
  private readonly startedAt = Date.now();

  constructor(
    private readonly keeper: Keeper,
    private readonly onEvents: (events: AgentEvent[]) => Promise<void>,
    private readonly onActivity: (activity: Activity) => Promise<unknown>,
  ) {}

  private get place(): SessionPlace {
    return sessionPlace(withCurrentSession(this.keeper));
  }

  /** Before the agent starts, so that nothing old is reported again. */
  async skipToEnd(): Promise<void> {
    this.transcript = await findTranscript(HEADLESS_AGENTS[this.keeper.spec.agent], this.place);
    this.offset = (await lstatIfExists(this.transcript ?? ''))?.size ?? 0;
  }

  /** The user may open another conversation, as by /clear, and a transcript moves when its session enters a worktree. */
  private async followSession(): Promise<void> {
    const agent = HEADLESS_AGENTS[this.keeper.spec.agent];
    const id = (await agent.openSession(this.place, this.startedAt)) ?? this.place.id;
    if (id === this.place.id && (await exists(this.transcript ?? ''))) return;
    // One that has had no prompt yet can't be resumed.
    const transcript = await findTranscript(agent, { ...this.place, id });
    if (!transcript) return;
    this.transcript = transcript;
    if (id === this.place.id) return;
    this.offsets.set(this.place.id, this.offset);
    this.offset = this.offsets.get(id) ?? 0;
    await setCurrentSession(this.keeper, id);
  }

  expectWork(): void {
    [this.activity, this.expectedUntil] = ['working', Date.now() + TAKE_UP_MS];
  }

  private async newRows(): Promise<Row[]> {
    const size = (await lstatIfExists(this.transcript ?? ''))?.size ?? 0;
    if (!this.transcript || size <= this.offset) return [];
    const rows: Row[] = [];
    for await (const line of split(createReadStream(this.transcript, { start: this.offset, end: size - 1 }), NEWLINE)) {
      // Half a last line is read again once it is whole.
      if (this.offset + line.length >= size) break;
      this.offset += line.length + 1;
      if (line.length < LONGEST_ROW) rows.push(parseRow(line) ?? {});
    }
    return rows;
  }

  private async look(): Promise<void> {
    await this.followSession();
    const { events, activity } = await HEADLESS_AGENTS[this.keeper.spec.agent].observe(
      this.place,
      await this.newRows(),
    );
    await this.onEvents(events);
    if (activity === 'working' || events.some(({ kind }) => kind === 'text' || kind === 'tool')) this.expectedUntil = 0;
    const isOverdue = this.expectedUntil > 0 && Date.now() >= this.expectedUntil;
    if (isOverdue) this.expectedUntil = 0;
    const now = activity ?? (isOverdue ? 'idle' : this.activity);
    if (now !== this.activity && this.expectedUntil === 0) await this.onActivity((this.activity = now));
  }

  async follow(until: Promise<unknown>): Promise<void> {
    const over = new AbortController();
    void until.then(() => over.abort());
    while (!over.signal.aborted) {
      await sleep(LOOK_MS, undefined, { signal: over.signal }).catch(ignore);
      await this.look().catch(ignore);
    }
  }
}
