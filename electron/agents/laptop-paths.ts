// Side files that are named by their path on the laptop, such as a hook's script. They go to the sandbox and never come back.
import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { treePathOf } from '../../shared/model/repo-path';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { formatBytes, MEGABYTE, plural } from '../../shared/text/quantities';
import { mapLimited } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { realPathOrSame, relativeInside, unlessMissing } from '../system/files';
import { isPrivatePath } from './private-paths';
import { LAPTOP_PREFIX, mayTravel, PACKAGES_FOLDER, type SideFileRoots, sideFilesUnder } from './side-folders';

/** For one file or folder, with its packages. */
const MOST_FILES = 10_000;
const MOST_BYTES = 100 * MEGABYTE;

export const laptopFileName = (path: string): string => LAPTOP_PREFIX + treePathOf(resolve(path));

/** Undefined for a side file of another kind. */
export const laptopPathOf = (name: string): string | undefined =>
  name.startsWith(LAPTOP_PREFIX) ? `/${name.slice(LAPTOP_PREFIX.length)}` : undefined;

export interface LaptopFiles {
  /** For `AgentSetup.fileRoots`. Empty if there is a `problem`. */
  roots: SideFileRoots;
  /** Why it can't travel, worded as a `SetupGap`'s reason. */
  problem?: string;
}

async function whyItStays(path: string, roots: SideFileRoots): Promise<string | undefined> {
  if (await isPrivatePath(path)) return `${path} holds a login or a key, and those never move`;
  if (isEnvFile(path)) return `${path} is a .env file`;
  if (relativeInside(await realPathOrSame(path), await realPathOrSame(homedir())) !== null)
    return `${path} holds your whole home folder`;
  if (!mayTravel(laptopFileName(path))) return `${path} is made by git or another tool for this computer`;
  if (!(await unlessMissing(stat(path)))) return `there is no ${path}`;
  const files = await sideFilesUnder(roots);
  if (files.length > MOST_FILES) return `${path} has more than ${plural(MOST_FILES, 'file')}`;
  const sizes = await mapLimited(files, async (file) => (await unlessMissing(stat(file.path)))?.size ?? 0);
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  return bytes > MOST_BYTES ? `${path} is larger than ${formatBytes(MOST_BYTES)}` : undefined;
}

/** Sends the file or folder at the absolute `path`. `withPackages` adds the folder's own node_modules. */
export async function laptopFilesAt(path: string, { withPackages = false } = {}): Promise<LaptopFiles> {
  const paths = withPackages ? [path, join(path, PACKAGES_FOLDER)] : [path];
  const roots = Object.fromEntries(paths.map((each) => [laptopFileName(each), each]));
  const problem = await whyItStays(path, roots).catch((error: unknown) => {
    logIgnored(`read ${path}`)(error);
    return `${path} can’t be read`;
  });
  return problem === undefined ? { roots } : { roots: {}, problem };
}
