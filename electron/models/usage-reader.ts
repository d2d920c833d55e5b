import { StringDecoder } from 'node:string_decoder';
import { asRow, listAt, parseRow, type Row, textAt } from '../system/json-rows';
import { framingOf } from './framing';
import type { AnswerFormat, UsageReport } from './provider';

const LONGEST_BODY = 32 * 1024 * 1024;

/**
 * Finds the usage in one model response as it passes. A stream repeats its counts as running totals, so later ones
 * replace earlier ones and nothing is counted twice.
 */
export class UsageReader {
  /** A stream begins with the status 200, and may still end in an error, or with no last event. */
  error?: Row;
  hasLastEvent = false;
  private readonly report: UsageReport = {};
  private readonly searchIds = new Set<unknown>();
  private readonly decoder = new StringDecoder();
  private readonly readEvents: (chunk: Buffer) => void;
  /** Only the events that hold one of these are parsed. The others carry the answer's text, and are nearly all. */
  private readonly keywords: string[];
  private body = '';

  constructor(
    private readonly format: AnswerFormat,
    private readonly isStream: boolean,
  ) {
    this.readEvents = framingOf(format).decoder((json) => this.onEvent(json));
    this.keywords = ['usage', 'error', format.searchItem ?? [], format.lastEvents].flat().map((name) => `"${name}"`);
  }

  private onEvent(data: string): void {
    if (this.keywords.some((keyword) => data.includes(keyword))) this.note(parseRow(data));
  }

  private note(event: Row | undefined): void {
    const { envelope, searchItem, lastEvents } = this.format;
    const answer = asRow(event?.[envelope]) ?? event;
    const counts = Object.entries(asRow(answer?.usage) ?? {}).filter(([, count]) => count !== null);
    this.report.model = textAt(answer, 'model') ?? this.report.model;
    this.report.tier = textAt(answer, 'service_tier') ?? this.report.tier;
    if (counts.length > 0) this.report.usage = { ...this.report.usage, ...Object.fromEntries(counts) };
    for (const item of [event?.item, ...listAt(answer, 'output')]) {
      if (searchItem === undefined || textAt(item, 'type') !== searchItem) continue;
      this.searchIds.add(textAt(item, 'id'));
      this.report.searches = this.searchIds.size;
    }
    this.error = asRow(answer?.error) ?? (event?.type === 'error' ? event : this.error);
    this.hasLastEvent ||= lastEvents.includes(textAt(event, 'type') ?? '');
  }

  push(chunk: Buffer): void {
    if (this.isStream) this.readEvents(chunk);
    else if (this.body.length < LONGEST_BODY) this.body += this.decoder.write(chunk);
  }

  /** What has been reported so far. */
  read(): UsageReport {
    if (!this.isStream) this.note(parseRow(this.body));
    return this.report;
  }
}
