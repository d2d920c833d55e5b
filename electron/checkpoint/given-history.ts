// The history that a sandbox's repo has been given. It outlasts a handoff, so that the next one copies only what is new.
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { historyTips, oidSchema, type RepoState } from '../../shared/model/manifest';
import { logIgnored } from '../system/debug-log';
import { listFolder, lstatIfExists, readText } from '../system/files';
import { parseRow } from '../system/json-rows';
import { removeFolder } from '../system/remove-folder';
import { copyObjects } from './pack-objects';
import type { Store } from './store';

const RECORD = 'lidhop-history.json';
/** Each pack slows git a little, so past this many a reused sandbox starts again with one. */
const MOST_PACKS = 40;
/** Tips that are no longer refs are remembered too, since a linked worktree lists only its own. */
const MOST_EARLIER_TIPS = 100;

/** `packs`, with the sizes of their files, hold the whole history of `tips`, as far as the `shallow` commits. */
const givenSchema = z.object({
  format: z.string(),
  tips: z.array(oidSchema),
  shallow: z.array(oidSchema),
  packs: z.record(z.string().regex(/^pack-\w+\.(?:pack|idx)$/), z.number()),
});
type GivenHistory = z.infer<typeof givenSchema>;

const sizeOf = async (objects: string, name: string): Promise<number | undefined> =>
  (await lstatIfExists(join(objects, 'pack', name)))?.size;

/** Undefined if the agent's `git gc`, or anything else, has changed one of the packs. */
async function readGiven(store: Store, objects: string): Promise<GivenHistory | undefined> {
  const text = await readText(join(objects, RECORD)).catch(logIgnored('read which history a repo was given'));
  const given = givenSchema.safeParse(parseRow(text ?? '')).data;
  if (given?.format !== store.format) return undefined;
  const areThere = await Promise.all(
    Object.entries(given.packs).map(async ([name, size]) => (await sizeOf(objects, name)) === size),
  );
  return areThere.includes(false) ? undefined : given;
}

/** Gives a repo the history of `state`, and the objects in `alsoWanted`. */
export async function giveHistory(
  store: Store,
  state: RepoState,
  objects: string,
  alsoWanted: readonly string[] = [],
): Promise<void> {
  const found = await readGiven(store, objects);
  const given = found?.shallow.every((oid) => state.shallow.includes(oid)) ? found : undefined;
  const tips = historyTips([state]);
  const held = new Set(given?.tips);
  const lacking = tips.filter((oid) => !held.has(oid));
  // git reads the whole tree of each commit that is named as held. With no new history, HEAD's is all that helps.
  const had = lacking.length === 0 && state.head ? [state.head] : [...held];
  const name = await copyObjects(store, state, objects, [...lacking, ...alsoWanted], had);
  const packs = { ...given?.packs };
  for (const file of name ? [`pack-${name}.pack`, `pack-${name}.idx`] : [])
    packs[file] = (await sizeOf(objects, file)) ?? 0;
  const allTips = [...new Set([...tips, ...held])].slice(0, tips.length + MOST_EARLIER_TIPS);
  const record: GivenHistory = { format: store.format, tips: allTips, shallow: state.shallow, packs };
  await writeFile(join(objects, RECORD), JSON.stringify(record));
}

async function removeAllBut(folder: string, kept: readonly string[]): Promise<void> {
  for (const name of await listFolder(folder)) if (!kept.includes(name)) await removeFolder(join(folder, name));
}

/**
 * Removes all of a git folder but the history that it was given, and its index, which knows which files are unchanged.
 * False if there is no such history. The folder is then left as it is.
 */
export async function clearToGivenHistory(store: Store, gitFolder: string): Promise<boolean> {
  const objects = join(gitFolder, 'objects');
  const infos = await Promise.all(
    [gitFolder, objects, join(objects, 'pack')].map((path) => lstatIfExists(path).catch(logIgnored(`read ${path}`))),
  );
  const given = infos.every((info) => info?.isDirectory()) ? await readGiven(store, objects) : undefined;
  const files = Object.keys(given?.packs ?? {});
  if (!given || files.length > 2 * MOST_PACKS) return false;
  await removeAllBut(gitFolder, ['objects', 'index']);
  await removeAllBut(objects, ['pack', RECORD]);
  await removeAllBut(join(objects, 'pack'), files);
  if (!(await lstatIfExists(join(gitFolder, 'index')))?.isFile())
    await rm(join(gitFolder, 'index'), { recursive: true, force: true });
  return true;
}
