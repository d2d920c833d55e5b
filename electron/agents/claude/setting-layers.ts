// Claude Code's settings on the laptop, file by file.
import { homedir, userInfo } from 'node:os';
import { join, resolve } from 'node:path';
import { parse, type ParseError } from 'jsonc-parser';
import { logIgnored } from '../../system/debug-log';
import { exists, listFolder, relativeInside } from '../../system/files';
import { asRow, at, parseRow, type Row } from '../../system/json-rows';
import { readJsonText } from '../../system/json-text';
import { outputOf } from '../../system/run';
import { isIgnored } from '../command-needs';
import { type SetupCollector, shortPath } from '../setup-collector';
import type { SessionFlags } from './session-flags';

export interface Layer {
  scope: 'user' | 'project' | 'local' | 'flag' | 'managed';
  settings: Row;
  /** The folder that a rule's `/path` begins in. */
  base: string;
  /** The file travels with the repo, so Claude Code reads it in the sandbox as it is. */
  isInRepo: boolean;
}

/** What every part of the set-up is read from. */
export interface SetupSources {
  setup: SetupCollector;
  flags: SessionFlags;
  /** The weakest first. */
  layers: Layer[];
  /** All the layers as one. */
  settings: Row;
  /** What .claude.json has for the user, and for this project. */
  state: { user: Row; project: Row };
  managedFolder: string;
}

const MANAGED_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/Library/Application Support/ClaudeCode',
  win32: 'C:\\Program Files\\ClaudeCode',
};
export const MANAGED_FOLDER = MANAGED_FOLDERS[process.platform] ?? '/etc/claude-code';

export const stateFile = (home: string): string =>
  join(process.env.CLAUDE_CONFIG_DIR ? home : homedir(), '.claude.json');

/** As Claude Code does it: tables are merged, lists are joined, and any other later value wins. */
export function mergeSettings(...all: Row[]): Row {
  const merged = new Map<string, unknown>();
  for (const [key, later] of all.flatMap((settings) => Object.entries(settings))) {
    const earlier = merged.get(key);
    const weak = asRow(earlier);
    const strong = asRow(later);
    if (Array.isArray(earlier) && Array.isArray(later)) merged.set(key, [...new Set([earlier, later].flat())]);
    else merged.set(key, weak && strong ? mergeSettings(weak, strong) : later);
  }
  return Object.fromEntries(merged);
}

/** Undefined if the text is not JSON. */
export function parseSettings(text: string): Row | undefined {
  const errors: ParseError[] = [];
  const settings = asRow(parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }));
  return errors.length === 0 ? (settings ?? {}) : undefined;
}

/** A missing file is empty, and so is one that can't be read, which Claude Code skips too. */
export async function readConfig(setup: SetupCollector, path: string): Promise<Row> {
  const text = await readJsonText(path).catch(logIgnored(`read ${path}`));
  const settings = text === undefined ? undefined : parseSettings(text);
  if (!settings) setup.leave({ kind: 'setting', name: shortPath(path) }, 'it can’t be read as JSON');
  return settings ?? {};
}

/** The value of a flag that takes JSON, or a file of it. */
export async function readJsonFlag(setup: SetupCollector, flag: string, value: string): Promise<Row> {
  const path = resolve(setup.place.cwd, value);
  const isText = value.trim().startsWith('{');
  const settings = isText ? parseSettings(value) : (await exists(path)) ? await readConfig(setup, path) : undefined;
  if (!settings)
    setup.leave({ kind: 'flag', name: flag }, isText ? 'its JSON can’t be read' : `there is no ${path} any more`, {
      isRule: flag === '--settings',
    });
  return settings ?? {};
}

/** An organization sets these in files, in a device profile, or on Anthropic's side, of which there is a cached copy. */
async function readManaged(setup: SetupCollector, folder: string): Promise<Row> {
  const parts = (await listFolder(join(folder, 'managed-settings.d'))).filter((name) => /^[^.].*\.json$/.test(name));
  const files = [
    join(folder, 'managed-settings.json'),
    ...parts.map((name) => join(folder, 'managed-settings.d', name)),
  ];
  const all = await Promise.all(files.map((path) => readConfig(setup, path)));
  for (const user of process.platform === 'darwin' ? ['', userInfo().username] : []) {
    const profile = join('/Library/Managed Preferences', user, 'com.anthropic.claudecode.plist');
    if (await exists(profile))
      all.push(parseRow((await outputOf('plutil', ['-convert', 'json', '-o', '-', profile])) ?? '') ?? {});
  }
  return mergeSettings(...all, await readConfig(setup, join(setup.place.home, 'remote-settings.json')));
}

export async function readSources(
  setup: SetupCollector,
  flags: SessionFlags,
  managedFolder: string,
): Promise<SetupSources> {
  const { home, repo, cwd } = setup.place;
  const projects = [...new Set([setup.request.mainRepo, repo, cwd])];
  const layers: Layer[] = [];
  const add = async (scope: Layer['scope'], base: string, name: string): Promise<void> => {
    const path = join(base, name);
    if (!flags.reads(scope) || !(await exists(path))) return;
    const isInRepo = scope !== 'user' && relativeInside(repo, path) !== null && !(await isIgnored(repo, path));
    layers.push({ scope, base, isInRepo, settings: await readConfig(setup, path) });
  };
  await add('user', home, 'settings.json');
  await add('project', cwd, '.claude/settings.json');
  for (const folder of projects) await add('local', folder, '.claude/settings.local.json');
  for (const value of flags.valuesOf('--settings').slice(-1))
    layers.push({
      scope: 'flag',
      base: cwd,
      isInRepo: false,
      settings: await readJsonFlag(setup, '--settings', value),
    });
  layers.push({ scope: 'managed', base: cwd, isInRepo: false, settings: await readManaged(setup, managedFolder) });

  const user = await readConfig(setup, stateFile(home));
  const project = mergeSettings(...projects.map((folder) => asRow(at(user, 'projects', folder)) ?? {}));
  const settings = mergeSettings(...layers.map((layer) => layer.settings));
  return { setup, flags, layers, settings, state: { user, project }, managedFolder };
}

export const managedSettings = ({ layers }: SetupSources): Row =>
  layers.find(({ scope }) => scope === 'managed')?.settings ?? {};

/** Whether the organization lets only plugins and itself provide this kind of thing. */
export function isPluginOnly(sources: SetupSources, kind: 'hooks' | 'mcp'): boolean {
  const kinds = managedSettings(sources).strictPluginOnlyCustomization;
  return kinds === true || (Array.isArray(kinds) && kinds.includes(kind));
}
