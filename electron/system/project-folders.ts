import type { Dirent } from 'node:fs';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { parse } from 'smol-toml';
import { MANIFESTS, type ProjectFolder, SETUP_FILES } from '../../shared/model/project-folder';
import { joinPath } from '../../shared/model/repo-path';
import { mapLimited } from './async';
import { logIgnored } from './debug-log';
import { decodeText, unlessMissing } from './files';
import { parseRow } from './json-rows';

const DEEPEST = 3;
const MOST_SEARCHED = 1000;
const MOST_PROJECTS = 40;
const MOST_BYTES = 256 * 1024;
/** Of a lockfile only the first line matters. */
const LOCKFILE_BYTES = 256;
/** A lockfile in one of these is a sample, a build's or somebody else's. */
const NOT_SEARCHED =
  /^(?:\..*|node_modules|bower_components|vendor(?:ed)?|third[_-]?party|external|deps|Pods|venv|site-packages|dist|build|out|target|tmp|coverage|tests?|spec|__.*__|(?:.*[_-])?fixtures?|test[_-]?data|examples?|samples?|templates?)$/i;

async function beginningOf(path: string): Promise<string | undefined> {
  if (!(await unlessMissing(stat(path)))?.isFile()) return undefined;
  const bytes = /[.-](?:lockb?|lock\.\w+|sum|shrinkwrap\.json)$/.test(path) ? LOCKFILE_BYTES : MOST_BYTES;
  return decodeText(await buffer(createReadStream(path, { end: bytes - 1 })));
}

function dataIn(file: string, text: string | undefined): unknown {
  if (text === undefined) return undefined;
  if (file.endsWith('.json')) return parseRow(text);
  try {
    return parse(text);
  } catch {
    // The tool that it belongs to says what is wrong with it. And `rust-toolchain` need not be TOML at all.
    return undefined;
  }
}

async function readProject(root: string, path: string, entries: Dirent[]): Promise<ProjectFolder | undefined> {
  const names = new Set(entries.map(({ name }) => name));
  const texts = new Map<string, string>();
  const readAll = (files: string[]): Promise<unknown> =>
    mapLimited(
      files.filter((file) => names.has(file.replace(/\/.*/, ''))),
      async (file) => {
        const text = await beginningOf(join(root, path, file)).catch(logIgnored(`read ${joinPath(path, file)}`));
        if (text !== undefined) texts.set(file, text);
      },
    );
  await readAll(SETUP_FILES);
  if (texts.size === 0) return undefined;
  await readAll(MANIFESTS);
  const data = new Map(Array.from(texts, ([file, text]) => [file, dataIn(file, text)]));
  return { path, has: (file) => texts.has(file), text: (file) => texts.get(file), data: (file) => data.get(file) };
}

/** The folders near the top of a repo that have a lockfile or name tool versions, the upper ones first. */
export async function findProjectFolders(root: string): Promise<ProjectFolder[]> {
  const projects: ProjectFolder[] = [];
  let level = [''];
  for (let depth = 0, searched = 0; depth <= DEEPEST && level.length > 0; depth++) {
    searched += level.length;
    const found = await mapLimited(level, async (path) => {
      const listing = readdir(join(root, path), { withFileTypes: true });
      const entries = (await unlessMissing(listing).catch(logIgnored(`list ${path}`))) ?? [];
      // A submodule or a linked worktree.
      if (depth > 0 && entries.some((entry) => entry.name === '.git' && entry.isFile())) return { below: [] };
      const below = entries.filter((entry) => entry.isDirectory() && !NOT_SEARCHED.test(entry.name));
      return {
        project: await readProject(root, path, entries),
        below: below.map(({ name }) => joinPath(path, name)).sort(),
      };
    });
    projects.push(...found.flatMap(({ project }) => project ?? []));
    level = found.flatMap(({ below }) => below).slice(0, MOST_SEARCHED - searched);
  }
  return projects.slice(0, MOST_PROJECTS);
}
