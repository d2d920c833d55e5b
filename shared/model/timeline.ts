// The things that happened to a sandbox, from which the user is told what went on while they were away.
import * as z from 'zod';

/** `decision` is what the agent said next, after a choice went back to it. `outage` covers crashes and restarts too. */
export type TimelineKind = 'moved' | 'question' | 'answer' | 'decision' | 'outage';

/** `kind` is any text, so that a later release can add one. Routine entries, and an earlier release's, have none. */
export const timelineEntrySchema = z.object({ at: z.number(), text: z.string(), kind: z.string().optional() });
export type TimelineEntry = z.infer<typeof timelineEntrySchema>;

/** Why a sandbox takes the session. */
export type TakeoverCause = 'command' | 'recovery' | 'sleep' | 'silence';

export const TAKEOVER_NOTES: Record<TakeoverCause, string> = {
  command: 'Handed off.',
  recovery: 'Recovered from its last checkpoint.',
  sleep: 'Took over: the laptop went to sleep.',
  silence: 'Took over: the laptop fell silent.',
};

const LONGEST_TIMELINE = 100;

/** A full timeline loses its oldest routine entry first, and never the takeover. */
export function withEntry(timeline: readonly TimelineEntry[], entry: TimelineEntry): TimelineEntry[] {
  if (timeline.length < LONGEST_TIMELINE) return [...timeline, entry];
  const older = timeline.slice(0, LONGEST_TIMELINE / 2);
  const dropped = older.find(({ kind }) => kind === undefined) ?? older.find(({ kind }) => kind !== 'moved');
  return [...timeline.filter((other) => other !== dropped), entry];
}

/** When and why the session moved. It goes by the text, which every release has written alike. */
export function takeoverIn<Time>(
  timeline: readonly { at: Time; text: string }[],
): { at: Time; cause: TakeoverCause } | undefined {
  const causes = Object.keys(TAKEOVER_NOTES) as TakeoverCause[];
  return timeline
    .flatMap(({ at, text }) => causes.filter((cause) => TAKEOVER_NOTES[cause] === text).map((cause) => ({ at, cause })))
    .at(-1);
}
