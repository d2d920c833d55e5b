import type { LogEntry } from '../../shared/model/warden-state';
import type { SandboxView } from '../../shared/view/views';

const MOST_SANDBOXES = 10;
/** A pane's scrollback holds no more. */
const MOST_ENTRIES = 2000;

/** The logs that were shown last, so that a pane which is opened again has its text even with the host unreachable. */
export class LogCache {
  private readonly logs = new Map<string, LogEntry[]>();

  /** A sandbox that is reused or recovered begins a new log. */
  private logOf({ id, createdAt }: Pick<SandboxView, 'id' | 'createdAt'>): LogEntry[] {
    const key = `${id} ${createdAt}`;
    const entries = this.logs.get(key) ?? [];
    this.logs.delete(key);
    this.logs.set(key, entries);
    for (const oldest of [...this.logs.keys()].slice(0, -MOST_SANDBOXES)) this.logs.delete(oldest);
    return entries;
  }

  entriesOf(view: SandboxView): LogEntry[] {
    return [...this.logOf(view)];
  }

  /** Several panes may report one entry. */
  add(view: SandboxView, entry: LogEntry): void {
    const entries = this.logOf(view);
    if (entry.seq > (entries.at(-1)?.seq ?? 0) && entries.push(entry) > MOST_ENTRIES) entries.shift();
  }
}
