import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import type { UsageReport } from '../../models/call-cost';
import { asRow, listAt, parseRow, type Row, textAt } from '../../system/json-rows';

const LONGEST_BODY = 32 * 1024 * 1024;
const SEARCH_ITEM = 'web_search_call';
const TELLING_EVENT = new RegExp(`"(?:usage|error|${SEARCH_ITEM}|message_stop|response\\.(?:completed|incomplete))"`);
const LAST_EVENTS = ['message_stop', 'response.completed', 'response.incomplete'];

/**
 * Finds the usage in one model response as it passes. A stream repeats its counts as running totals, so later ones
 * replace earlier ones and nothing is counted twice.
 */
export class UsageReader {
  /** A stream begins with the status 200, and may still end in an error, or with no last event. */
  error?: Row;
  hasLastEvent = false;
  private readonly report: UsageReport = {};
  private readonly searches = new Set<unknown>();
  private readonly decoder = new StringDecoder();
  private readonly parser = createParser({
    onEvent: ({ data }) => TELLING_EVENT.test(data) && this.note(parseRow(data)),
  });
  private body = '';

  constructor(private readonly isStream: boolean) {}

  private note(event: Row | undefined): void {
    const holder = asRow(event?.message) ?? asRow(event?.response) ?? event;
    const counts = Object.entries(asRow(holder?.usage) ?? {}).filter(([, count]) => count !== null);
    this.report.model = textAt(holder, 'model') ?? this.report.model;
    this.report.tier = textAt(holder, 'service_tier') ?? this.report.tier;
    if (counts.length > 0) this.report.usage = { ...this.report.usage, ...Object.fromEntries(counts) };
    for (const item of [event?.item, ...listAt(holder, 'output')])
      if (textAt(item, 'type') === SEARCH_ITEM) this.report.searches = this.searches.add(textAt(item, 'id')).size;
    this.error = asRow(holder?.error) ?? (event?.type === 'error' ? event : this.error);
    this.hasLastEvent ||= LAST_EVENTS.includes(textAt(event, 'type') ?? '');
  }

  push(chunk: Buffer): void {
    const text = this.decoder.write(chunk);
    if (this.isStream) this.parser.feed(text);
    else if (this.body.length < LONGEST_BODY) this.body += text;
  }

  /** What has been reported so far. */
  read(): UsageReport {
    if (!this.isStream) this.note(parseRow(this.body));
    return this.report;
  }
}
