// The settings that a session has on the laptop, read from the same places as Codex reads them, and in the same order.
import { dirname, join, resolve } from 'node:path';
import { exists, expandHome, realPathOrSame } from '../../system/files';
import { asRow, at, keysAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { type ParsedFlag, parseFlags } from '../command-line';
import { type SetupCollector, shortPath } from '../setup-collector';
import { mergeTables, readToml, tableOfFlag, withPaths, without } from './config-tables';
import { CODEX_SYNTAX } from './resume';

/** What Codex calls the layer of `-c` flags, in the keys of hooks. */
export const FLAGS_FILE = '/<session-flags>/config.toml';
/** Codex ignores these in a project's settings. */
const NOT_FOR_PROJECTS = ['notify', 'otel', 'profile', 'profiles'];

export interface Layer {
  /** `managed` is the administrator's. */
  source: 'managed' | 'user' | 'project' | 'flags';
  file: string;
  /** Its paths are absolute. */
  settings: Row;
}

export interface ProjectFolder {
  folder: string;
  /** `trusted` or `untrusted`, if the user has said. */
  trust: string | undefined;
}

export interface LaptopConfig {
  /** The lowest first. */
  layers: Layer[];
  settings: Row;
  flags: ParsedFlag[];
  /** From the project's root, which may lie above the repo, down to the session's folder. */
  folders: ProjectFolder[];
}

export const valuesOf = (flags: readonly ParsedFlag[], ...names: string[]): string[] =>
  flags.filter(({ name }) => names.includes(name)).flatMap(({ values }) => values);

export const hasFlag = (flags: readonly ParsedFlag[], flag: string): boolean => flags.some(({ name }) => name === flag);

export const withAbsolutePaths = (settings: Row, folder: string): Row =>
  withPaths(settings, (path) => resolve(folder, expandHome(path)));

/** A file that can't be read may hold hooks or other rules. */
export function leaveUnreadable(setup: SetupCollector, file: string): void {
  const fix = 'Correct the file, and try again.';
  setup.leave({ kind: 'setting', name: shortPath(file) }, 'it can’t be read', { fix, isRule: true });
}

export async function readLayer(setup: SetupCollector, source: Layer['source'], file: string): Promise<Layer> {
  const settings = await readToml(file);
  if (!settings) leaveUnreadable(setup, file);
  return { source, file, settings: withAbsolutePaths(settings ?? {}, dirname(file)) };
}

function layerOfFlags(flags: readonly ParsedFlag[], cwd: string): Layer {
  const assignments = [
    ...valuesOf(flags, '-c', '--config'),
    ...valuesOf(flags, '--enable').map((feature) => `features.${feature}=true`),
    ...valuesOf(flags, '--disable').map((feature) => `features.${feature}=false`),
    ...(hasFlag(flags, '--search') ? ['web_search="live"'] : []),
  ];
  const settings = withAbsolutePaths(mergeTables(...assignments.map(tableOfFlag)), cwd);
  return { source: 'flags', file: FLAGS_FILE, settings };
}

const merged = (layers: readonly Layer[]): Row => mergeTables(...layers.map(({ settings }) => settings));

/** The folders from the nearest one that has a marker down to `cwd`. Without a marker, that is `cwd` alone. */
async function foldersFromRoot(cwd: string, markers: readonly string[]): Promise<string[]> {
  const folders: string[] = [];
  for (let folder = cwd; folder !== folders[0]; folder = dirname(folder)) {
    folders.unshift(folder);
    for (const marker of markers) if (await exists(join(folder, marker))) return folders;
  }
  return [cwd];
}

async function projectFolders({ place, request }: SetupCollector, settings: Row): Promise<ProjectFolder[]> {
  const markers = settings.project_root_markers === undefined ? ['.git'] : textsAt(settings, 'project_root_markers');
  const folders = await foldersFromRoot(place.cwd, markers);
  const levels = new Map<string | undefined, string | undefined>();
  for (const path of keysAt(settings, 'projects')) levels.set(path, textAt(settings, 'projects', path, 'trust_level'));
  const levelOf = async (path: string): Promise<string | undefined> =>
    levels.get(await realPathOrSame(path)) ?? levels.get(path);
  const inherited = (await levelOf(folders[0] ?? place.cwd)) ?? (await levelOf(request.mainRepo));
  return Promise.all(folders.map(async (folder) => ({ folder, trust: (await levelOf(folder)) ?? inherited })));
}

async function userLayers(setup: SetupCollector, flags: readonly ParsedFlag[]): Promise<Layer[]> {
  const { home } = setup.place;
  const file = join(home, 'config.toml');
  const isIgnored = hasFlag(flags, '--ignore-user-config');
  const base: Layer = isIgnored ? { source: 'user', file, settings: {} } : await readLayer(setup, 'user', file);
  const profile = valuesOf(flags, '-p', '--profile').at(-1);
  // Older releases keep profiles as tables of config.toml.
  const table = asRow(at(base.settings, 'profiles', profile ?? textAt(base.settings, 'profile') ?? ''));
  if (table) return [{ ...base, settings: mergeTables(base.settings, withAbsolutePaths(table, home)) }];
  return profile ? [base, await readLayer(setup, 'user', join(home, `${profile}.config.toml`))] : [base];
}

/** `systemFolder` holds the administrator's settings. */
export async function readLaptopConfig(setup: SetupCollector, systemFolder: string): Promise<LaptopConfig> {
  const { place, request } = setup;
  const flags = parseFlags(request.launchArguments ?? [], CODEX_SYNTAX.arities);
  const lower = [
    await readLayer(setup, 'managed', join(systemFolder, 'config.toml')),
    ...(await userLayers(setup, flags)),
  ];
  const upper = [
    layerOfFlags(flags, place.cwd),
    await readLayer(setup, 'managed', join(systemFolder, 'managed_config.toml')),
  ];
  const folders = await projectFolders(setup, merged([...lower, ...upper]));
  const projects: Layer[] = [];
  for (const { folder, trust } of folders) {
    if (trust !== 'trusted' || join(folder, '.codex') === place.home) continue;
    const layer = await readLayer(setup, 'project', join(folder, '.codex', 'config.toml'));
    projects.push({ ...layer, settings: without(layer.settings, NOT_FOR_PROJECTS) });
  }
  const layers = [...lower, ...projects, ...upper];
  return { layers, settings: merged(layers), flags, folders };
}
