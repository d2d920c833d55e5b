import type { HostEvent } from '../../../../shared/rules/notifications';
import type { WardenStatus } from '../../../../shared/rules/warden/status';

/** Tells which of the events that hold are new to the user. */
export class News {
  /** The keys of the events that were told or seen. A warning's stays, since a warning comes and goes as the agent works. */
  private readonly known = new Map<string, { isWarning: boolean }>();
  /** The events that arose while the user was at the terminal, each with how long that was to last then. */
  private readonly arisenWhileWatched = new Map<string, number>();

  /** What holds as the warden starts was told by the one before. */
  constructor(events: readonly HostEvent[]) {
    for (const event of events) this.markKnown(event);
  }

  markKnown({ key, isWarning = false }: HostEvent): void {
    this.known.set(key, { isWarning });
    this.arisenWhileWatched.delete(key);
  }

  among(events: readonly HostEvent[], { state, memory }: WardenStatus): HostEvent[] {
    const holds = (key: string): boolean => events.some((event) => event.key === key);
    for (const [key, { isWarning }] of this.known) if (!isWarning && !holds(key)) this.known.delete(key);
    for (const key of this.arisenWhileWatched.keys()) if (!holds(key)) this.arisenWhileWatched.delete(key);

    return events.filter((event) => {
      if (this.known.has(event.key)) return false;
      const watchedUntil = this.arisenWhileWatched.get(event.key);
      // A user who has typed or left the terminal since has seen it. A question or a warning still needs them.
      const wasSeen = watchedUntil !== undefined && watchedUntil !== memory.watchedUntil;
      if (wasSeen && event.kind !== 'question' && !event.isWarning) this.markKnown(event);
      else if (state.watched) this.arisenWhileWatched.set(event.key, watchedUntil ?? memory.watchedUntil);
      return !state.watched && !this.known.has(event.key);
    });
  }
}
