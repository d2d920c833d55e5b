// Sends the instructions, skills and rules that Codex finds by their place. `userFiles` has those in the user's own folders.
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import type { SetupItem } from '../../../shared/model/agent-setup';
import { exists, listFolder, realPathOrSame, relativeInside } from '../../system/files';
import { asRow, listAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { isIgnored } from '../command-needs';
import { AGENT_HOME_PREFIX } from '../definition';
import { laptopFilesAt } from '../laptop-paths';
import { type SetupCollector, shortPath } from '../setup-collector';
import type { LaptopConfig } from './config-layers';

export const pathsIn = async (folder: string): Promise<string[]> =>
  (await listFolder(folder)).filter((name) => !name.startsWith('.')).map((name) => join(folder, name));

export const movesWithRepo = async ({ place }: SetupCollector, path: string): Promise<boolean> =>
  relativeInside(place.repo, path) !== null && !(await isIgnored(place.repo, path));

/** What has to be sent for the sandbox to have `path`. The repo's symlinks arrive as symlinks, so their targets have to. */
async function pathToSend(setup: SetupCollector, path: string): Promise<string | undefined> {
  if (!(await movesWithRepo(setup, path))) return path;
  const real = await realPathOrSame(path);
  return real === path || (await movesWithRepo(setup, real)) ? undefined : real;
}

/** False, with a gap, if the sandbox won't have it. */
export async function sendPath(setup: SetupCollector, path: string, item: SetupItem): Promise<boolean> {
  const needed = await pathToSend(setup, path);
  return needed === undefined || setup.send(needed, item);
}

async function sendFound(setup: SetupCollector, paths: readonly string[], kind: SetupItem['kind']): Promise<void> {
  for (const path of paths) {
    const item = { kind, name: shortPath(path) };
    const needed = (await exists(path)) ? await pathToSend(setup, path) : undefined;
    if (needed === undefined) continue;
    const { roots, problem } = await laptopFilesAt(needed);
    Object.assign(setup.fileRoots, roots);
    if (problem) setup.leave(item, problem, { isRule: path.endsWith('.rules') });
    else setup.carried.push(item);
  }
}

const projectSkillFolders = ({ folders }: LaptopConfig): string[] =>
  folders
    .filter(({ folder }) => folder !== homedir())
    .flatMap(({ folder }) => ['.agents', '.codex'].map((name) => join(folder, name, 'skills')));

export async function sendProjectFiles(setup: SetupCollector, config: LaptopConfig): Promise<void> {
  const names = ['AGENTS.override.md', 'AGENTS.md', ...textsAt(config.settings, 'project_doc_fallback_filenames')];
  const isUntrusted = config.folders.at(-1)?.trust === 'untrusted';
  for (const { folder, trust } of config.folders) {
    const found = await Promise.all(names.map((name) => exists(join(folder, name))));
    const name = names[found.indexOf(true)];
    if (name && !isUntrusted) await sendFound(setup, [join(folder, name)], 'instructions');
    if (trust === 'trusted' && join(folder, '.codex') !== setup.place.home)
      await sendFound(setup, await pathsIn(join(folder, '.codex', 'rules')), 'setting');
  }
  for (const folder of projectSkillFolders(config)) await sendFound(setup, await pathsIn(folder), 'instructions');
}

/** The administrator's skills and rules join the user's. */
export async function sendSystemFiles(setup: SetupCollector, systemFolder: string): Promise<void> {
  for (const [folder, kind] of [
    ['skills', 'instructions'],
    ['rules', 'setting'],
  ] as const)
    for (const path of await pathsIn(join(systemFolder, folder))) {
      setup.fileRoots[`${AGENT_HOME_PREFIX}${folder}/system-${basename(path)}`] = path;
      setup.carried.push({ kind, name: path });
    }
}

/** Codex turns a skill off by its real path. A skill that is a symlink arrives as a copy, at the symlink's path. */
export async function withSkillsAsFound(setup: SetupCollector, config: LaptopConfig, settings: Row): Promise<Row> {
  const entries = listAt(settings, 'skills', 'config');
  if (entries.length === 0) return settings;
  const folders = [
    join(setup.place.home, 'skills'),
    join(homedir(), '.agents', 'skills'),
    ...projectSkillFolders(config),
  ];
  const skills = (await Promise.all(folders.map(pathsIn))).flat();
  const reals = await Promise.all(skills.map(realPathOrSame));
  const asFound = (entry: unknown): Row[] =>
    skills.flatMap((skill, index) => {
      const path = textAt(entry, 'path');
      const inner = path === undefined || reals[index] === skill ? null : relativeInside(reals[index] ?? skill, path);
      return inner === null ? [] : [{ ...asRow(entry), path: join(skill, inner) }];
    });
  return {
    ...settings,
    skills: { ...asRow(settings.skills), config: entries.flatMap((entry) => [entry, ...asFound(entry)]) },
  };
}
