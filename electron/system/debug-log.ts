// The trace of failures that Lidhop carries on after. `lidhop doctor --report` shows it, for the laptop and its hosts.
import { messageOf } from '../../shared/model/errors';

type Sink = (line: string) => void;

/** A loop may fail the same way several times a second all night, which would push everything else out of the log. */
const REPEAT_MS = 60_000;
const MOST_REMEMBERED = 200;

let sink: Sink | undefined;
const loggedAt = new Map<string, number>();

/** Each program says once where its lines go. */
export function setDebugSink(next: Sink): void {
  sink = next;
  loggedAt.clear();
}

export function logDebug(line: string): void {
  const now = performance.now();
  if (now - (loggedAt.get(line) ?? -Infinity) < REPEAT_MS) return;
  if (loggedAt.size >= MOST_REMEMBERED) loggedAt.clear();
  loggedAt.set(line, now);
  sink?.(line);
}

/** For a failure that is ignored on purpose: `await tidy().catch(logIgnored('tidy the store'))`. */
export function logIgnored(action: string): (error: unknown) => undefined {
  return (error) => {
    const code = error instanceof Error && 'code' in error ? ` (${String(error.code)})` : '';
    logDebug(`Could not ${action}${code}: ${messageOf(error)}`);
  };
}
