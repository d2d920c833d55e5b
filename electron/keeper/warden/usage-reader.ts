import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import { asRow, parseRow, type Row, textAt } from '../../agents/rows';

const LONGEST_BODY = 32 * 1024 * 1024;

export interface UsageReport {
  model?: string;
  usage?: Row;
}

/**
 * Finds the usage in one model response as it passes. A stream repeats its counts as running totals, so later ones
 * replace earlier ones and nothing is counted twice.
 */
export class UsageReader {
  private readonly report: UsageReport = {};
  private readonly decoder = new StringDecoder();
  private readonly parser = createParser({
    onEvent: ({ data }) => data.includes('"usage"') && this.note(parseRow(data)),
  });
  private body = '';

  constructor(private readonly isStream: boolean) {}

  private note(event: Row | undefined): void {
    const holder = asRow(event?.message) ?? asRow(event?.response) ?? event;
    const counts = Object.entries(asRow(holder?.usage) ?? {}).filter(([, count]) => count !== null);
    this.report.model = textAt(holder, 'model') ?? this.report.model;
    if (counts.length > 0) this.report.usage = { ...this.report.usage, ...Object.fromEntries(counts) };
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
