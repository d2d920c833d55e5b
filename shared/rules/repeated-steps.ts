// After a takeover, the laptop's agent may have taken steps that the sandbox's then took again. These rules tell such a
// change from an edit of the user's. In doubt they say no, and the user is asked.
import { SECOND } from '../text/quantities';

/** One tool call, and when it ran. */
export interface AgentStep {
  /** The call's arguments, such as a command, or a file's name and contents. */
  input: string;
  startedAt: number;
  endedAt?: number;
}

/** The calls that each end's agents made after the last checkpoint that they share. */
export type StepsTaken = Record<'local' | 'remote', readonly AgentStep[]>;

/** The lines of a file, or of a part of one that both ends changed. */
export type Versions = Record<'base' | 'local' | 'remote', readonly string[]>;

/** An agent may record a call a moment after it has begun, and a commit's time has whole seconds. */
const SLACK_MS = 2 * SECOND;

/** The lines of `lines` that `others` has fewer of. */
function without(lines: readonly string[], others: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const line of others) counts.set(line, (counts.get(line) ?? 0) + 1);
  return lines.filter((line) => {
    const left = counts.get(line) ?? 0;
    counts.set(line, left - 1);
    return left <= 0;
  });
}

function isInOrder(lines: readonly string[], within: readonly string[]): boolean {
  let next = 0;
  for (const line of within) if (line === lines[next]) next++;
  return next === lines.length;
}

/** Blank lines and brackets are in every file, and so prove nothing. */
const withWords = (lines: readonly string[]): string[] => lines.filter((line) => /[\p{L}\p{N}]/u.test(line));

/** The sandbox's version has each line that was added here, and none that was removed. */
export function containsChange({ base, local, remote }: Versions): boolean {
  const added = without(local, base);
  return (
    withWords(added).length > 0 &&
    without(added, without(remote, base)).length === 0 &&
    isInOrder(added, remote) &&
    without(without(base, local), without(base, remote)).length === 0
  );
}

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

export const stepsNaming = (steps: readonly AgentStep[], path: string): AgentStep[] => {
  const name = new RegExp(`(?<![\\w.-])${escaped(path.replace(/^.*\//, ''))}(?![\\w.-])`);
  return steps.filter(({ input }) => name.test(input));
};

const LINE_START = /(?:^|['"`\n]|\\n|(?:^|\n)\+|\b(?:echo|printf) )[ \t]*$/;
const LINE_END = /^[ \t]*(?:$|['"`\r\n>]|\\n)/;
const NEARBY = 200;

/** Whether a call holds the line as a whole line: in a file's contents, in a patch, or as what a command prints. */
function spellsOut(steps: readonly AgentStep[], line: string): boolean {
  const text = line.trim();
  return steps.some(({ input }) => {
    for (let at = input.indexOf(text); at >= 0; at = input.indexOf(text, at + 1)) {
      const end = at + text.length;
      if (LINE_START.test(input.slice(Math.max(0, at - NEARBY), at)) && LINE_END.test(input.slice(end, end + NEARBY)))
        return true;
    }
    return false;
  });
}

/** Each line that was added here is in one of the calls. One that was removed is too, or is gone in the sandbox as well. */
export function isSpelledOut({ base, local, remote }: Versions, steps: readonly AgentStep[]): boolean {
  const added = withWords(without(local, base));
  const removedOnlyHere = withWords(without(without(base, local), without(base, remote)));
  return added.length > 0 && [...added, ...removedOnlyHere].every((line) => spellsOut(steps, line));
}

/** A long command doesn't account for all that happened while it ran, so only its start and its end count. */
export function happenedWith({ startedAt, endedAt }: AgentStep, time: number): boolean {
  const end = endedAt ?? startedAt + SLACK_MS;
  return (
    time >= startedAt - SLACK_MS && Math.floor(time) <= end && (time <= startedAt + SLACK_MS || time >= end - SLACK_MS)
  );
}

/** The file was last written by a call that names it, and that the sandbox's agent made too. */
export const isFromSharedStep = ({ local, remote }: StepsTaken, writtenAt: number | undefined): boolean =>
  writtenAt !== undefined &&
  local.some((step) => happenedWith(step, writtenAt) && remote.some(({ input }) => input === step.input));

/** Whether the sandbox's lines may stand for the laptop's, where they conflict. `steps` are those that name the file. */
export function isRepeatedChange(versions: Versions, steps: StepsTaken, writtenAt: number | undefined): boolean {
  if (containsChange(versions) || isSpelledOut(versions, steps.local) || isSpelledOut(versions, steps.remote))
    return true;
  // A command such as sed doesn't spell out what it writes. If it spells out some lines, the others are not its own.
  const { base, local, remote } = versions;
  const added = without(local, base);
  return (
    isFromSharedStep(steps, writtenAt) &&
    added.length <= without(remote, base).length &&
    !withWords(added).some((line) => spellsOut(steps.local, line))
  );
}
