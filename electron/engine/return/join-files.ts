// The file half of the strategy "auto": where both ends changed a file by taking one step, its result is kept once.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MODE, type TreeEntry } from '../../../shared/model/tree';
import {
  containsChange,
  isFromSharedStep,
  isRepeatedChange,
  isSpelledOut,
  stepsNaming,
  type StepsTaken,
  type Versions,
} from '../../../shared/rules/repeated-steps';
import type { ReturnPlan, TextMerge } from '../../../shared/rules/return-plan';
import { MEGABYTE } from '../../../shared/text/quantities';
import type { Capture } from '../../checkpoint/capture';
import { asLines, gitLines, tryGit } from '../../checkpoint/git/command';
import { onDisk } from '../../checkpoint/git/path-bytes';
import { objectSizes, readBlob, type Store, withScratch, writeBlob } from '../../checkpoint/store';
import { lstatIfExists } from '../../system/files';
import type { ReturnSides } from './sides';

const LARGEST_TEXT = 8 * MEGABYTE;
const MOST_COMMITS = 100;
/** No file has a line of this many equal marks by chance. */
const MARKER_SIZE = 61;
const marker = (sign: string): string => `^${sign}{${MARKER_SIZE}}[^\\n]*\\n`;
const CONFLICT = new RegExp(`${marker('<')}(.*?)${marker('\\|')}(.*?)${marker('=')}(.*?)${marker('>')}`, 'gms');

const linesOf = (text = ''): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));

/** The paths whose version here is one that the sandbox had too, in a commit or in a checkpoint. */
async function pathsGoneOnFrom(sides: ReturnSides, local: Capture, paths: readonly string[]): Promise<Set<string>> {
  const { store, base, remote, checkpoints = [] } = sides;
  const [{ head: from }] = base.manifest.repos;
  const [{ head: to }] = remote.manifest.repos;
  const commits =
    from && to && from !== to ? await gitLines(store, ['rev-list', `-${MOST_COMMITS}`, to, `^${from}`]) : [];
  const folders = [...commits.map((oid) => `${oid}:`), ...checkpoints.map((oid) => `${oid}:work/`)];
  const asked = paths.filter((path) => !/[\r\n]/.test(path));
  if (folders.length === 0 || asked.length === 0) return new Set();
  const names = asked.flatMap((path) => folders.map((folder) => folder + path));
  const oids = await gitLines(store, ['cat-file', '--batch-check=%(objectname)'], asLines(names));
  const committed = (path: string): string => `${from ?? ''}:${path}`;
  // An edit that only takes the file back to its last commit is no step of the sandbox's.
  const before = await gitLines(store, ['cat-file', '--batch-check=%(objectname)'], asLines(asked.map(committed)));
  return new Set(
    asked.filter((path, position) => {
      const oid = local.checkpoint.work.get(path)?.oid ?? '';
      const versions = oids.slice(position * folders.length, (position + 1) * folders.length);
      return oid !== before[position] && oid !== base.work.get(path)?.oid && versions.includes(oid);
    }),
  );
}

/** The contents to keep, if the sandbox's side may be taken wherever the two conflict. */
async function joinText(
  store: Store,
  merge: TextMerge,
  steps: StepsTaken,
  writtenAt: number | undefined,
): Promise<string | undefined> {
  const entries = [merge.local, merge.base, merge.remote];
  const sizes = await objectSizes(
    store,
    entries.flatMap((entry) => entry?.oid ?? []),
  );
  const whole = isFromSharedStep(steps, writtenAt) ? merge.remote.oid : undefined;
  if (Math.max(...sizes.values()) > LARGEST_TEXT) return undefined;
  const contents = await Promise.all(entries.map(async (entry) => (entry ? readBlob(store, entry.oid) : Buffer.of())));
  if (contents.some((bytes) => bytes.includes(0))) return whole;
  const [local = [], base = [], remote = []] = contents.map((bytes) => linesOf(bytes.toString()));
  // A merge would keep the lines twice if the sandbox had gone on to move them.
  if (containsChange({ base, local, remote }) && isSpelledOut({ base, local, remote }, steps.local))
    return merge.remote.oid;

  return withScratch(store, async (folder) => {
    const names = ['local', 'base', 'remote'];
    await Promise.all(names.map((name, position) => writeFile(join(folder, name), contents[position] ?? '')));
    const mergeWith = (...flags: string[]): ReturnType<typeof tryGit> =>
      tryGit({ ...store, cwd: folder }, ['merge-file', '-p', ...flags, ...names]);
    const marked = await mergeWith('--diff3', `--marker-size=${MARKER_SIZE}`);
    const conflicts = Array.from(marked.stdout.toString().matchAll(CONFLICT), ([, here, was, there]): Versions => ({
      local: linesOf(here),
      base: linesOf(was),
      remote: linesOf(there),
    }));
    // merge-file's exit code counts the conflicts.
    if (marked.code === 0 || conflicts.length !== marked.code) return undefined;
    if (!conflicts.every((versions) => isRepeatedChange(versions, steps, writtenAt))) return undefined;
    const { code, stdout } = await mergeWith('--theirs');
    return code === 0 ? writeBlob(store, stdout) : undefined;
  });
}

/** The plan, with a write in place of each merge or conflict that only comes from a step that ran on both sides. */
export async function joinRepeatedSteps(
  sides: ReturnSides,
  local: Capture,
  plan: ReturnPlan,
  readSteps: () => Promise<StepsTaken>,
): Promise<ReturnPlan> {
  const paths = [...plan.merges.map(({ path }) => path), ...plan.conflicts];
  if (paths.length === 0) return plan;
  const [goneOnFrom, all] = await Promise.all([pathsGoneOnFrom(sides, local, paths), readSteps()]);
  const joined = new Map<string, TreeEntry | undefined>();
  for (const path of paths) {
    const steps = { local: stepsNaming(all.local, path), remote: stepsNaming(all.remote, path) };
    const writtenAt = (await lstatIfExists(onDisk(sides.root, path)))?.mtimeMs;
    const merge = plan.merges.find((other) => other.path === path);
    if (merge) {
      const oid = goneOnFrom.has(path) ? merge.remote.oid : await joinText(local.store, merge, steps, writtenAt);
      const isModeOurs = merge.local.mode !== (merge.base?.mode ?? MODE.file);
      if (oid) joined.set(path, { mode: (isModeOurs ? merge.local : merge.remote).mode, oid });
    } else if (goneOnFrom.has(path)) joined.set(path, sides.remote.work.get(path));
  }
  return {
    ...plan,
    writes: [
      ...plan.writes,
      ...Array.from(joined, ([path, to]) => ({ path, from: local.checkpoint.work.get(path), to })),
    ],
    merges: plan.merges.filter(({ path }) => !joined.has(path)),
    conflicts: plan.conflicts.filter((path) => !joined.has(path)),
  };
}
