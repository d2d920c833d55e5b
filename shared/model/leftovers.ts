import * as z from 'zod';
import { plainLine } from '../text/plain-text';
import { listSome } from '../text/quantities';

export const MOST_LEFTOVERS = 50;
export const LONGEST_LEFTOVER_PATH = 500;

const path = z.string().max(LONGEST_LEFTOVER_PATH);
const reasonSchema = z.enum(['unreadable', 'unsafe-name', 'damaged', 'outside']);

/** What a sandbox has that its checkpoint does not. Paths are from the repo's folder. */
export const leftoversSchema = z.object({
  /** Work that is only in the sandbox. While there is any, the session does not count as home. */
  work: z.array(z.object({ path, reason: reasonSchema })).max(MOST_LEFTOVERS),
  /** What the agent made and git ignores, such as a build. The user is told of these, and nothing more is done. */
  ignored: z.array(path).max(MOST_LEFTOVERS),
});
export type Leftovers = z.infer<typeof leftoversSchema>;

export interface Leftover {
  path: string;
  reason: z.infer<typeof reasonSchema> | 'not-saved' | 'changed';
}

const SENTENCES: Record<Leftover['reason'], (paths: string, id: string) => string> = {
  unreadable: (paths, id) =>
    `These can’t be read there: ${paths}. Run \`lidhop exec ${id} -- chmod -R u+rX .\`, and bring it back again.`,
  'unsafe-name': (paths, id) => `git can’t store these names: ${paths}. Copy them with \`lidhop cp ${id}:PATH .\``,
  damaged: (paths, id) =>
    `git’s own files are damaged there: ${paths}. The working files are saved, but what was staged or committed may not be. \`lidhop exec ${id} -- git status\` shows more.`,
  outside: (paths, id) => `These were written outside the repo: ${paths}. Copy them with \`lidhop cp ${id}:PATH .\``,
  'not-saved': (_, id) =>
    `Its latest files could not be saved. \`lidhop status ${id}\` says why, and \`lidhop cp\` fetches single files.`,
  changed: () => 'Its files have changed since the return. Bring it back again.',
};

/** One sentence for each kind of leftover, with the next step. */
export function describeLeftovers(id: string, leftovers: readonly Leftover[]): string[] {
  return [...new Set(leftovers.map(({ reason }) => reason))].map((kind) => {
    const paths = leftovers.filter(({ reason }) => reason === kind).map((leftover) => plainLine(leftover.path));
    return SENTENCES[kind](listSome(paths, 10), id);
  });
}
