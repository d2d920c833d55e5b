// In the sandbox: puts the user's set-up where Claude Code finds it.
import { copyFile, mkdir, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { mapLimited } from '../../system/async';
import { exists, writeJson, writePrivateFile } from '../../system/files';
import { asRow, type Row, textAt } from '../../system/json-rows';
import { removeFolder } from '../../system/remove-folder';
import { commandInSandbox } from '../command-needs';
import { hookInSandbox, hookTable, type ListedHook } from '../hook-setup';
import { serverInSandbox } from '../mcp-setup';
import { withPathsHere } from '../path-values';
import type { LaunchContext } from '../sandbox-agent';
import { restoreSecrets } from '../setup-secrets';
import { PACKAGES_FOLDER, sideFilesAt } from '../side-folders';
import { type CarriedFlag, type CarriedPlugin, type CarriedSetup, carriedSetupOf } from './carried-setup';
import { MANIFEST_FOLDER } from './installed-plugins';
import { FILE_FLAGS } from './setup-flags';
import { HOOKS_FILE } from './setup-plugins';

/** The session's set-up with its secrets. */
export function setupOf({ session, secrets }: Pick<LaunchContext, 'session' | 'secrets'>): CarriedSetup | undefined {
  const setup = carriedSetupOf(session);
  return setup && restoreSecrets(setup, secrets);
}

export const hooksInSandbox = (hooks: CarriedSetup['hooks'], launch: LaunchContext): ListedHook[] =>
  hooks
    .filter(({ name }) => !launch.hooksOff.includes(name))
    .map(({ event, matcher, hook }) => ({ event, matcher, hook: hookInSandbox(hook, launch.pathInSandbox) }));

export function settingsInSandbox(settings: Row, { pathInSandbox }: LaunchContext): Row {
  const here = withPathsHere(settings, pathInSandbox);
  for (const [key, value] of Object.entries(here)) {
    const command = textAt(value, 'command');
    if (key === 'env') here.env = withPathsHere(asRow(value) ?? {}, pathInSandbox);
    else if (command !== undefined) here[key] = { ...asRow(value), command: commandInSandbox(command, pathInSandbox) };
  }
  return here;
}

/** A rule for a laptop path also holds where the sandbox has that path. */
export const rulesInSandbox = (rules: string[], { pathInSandbox }: LaunchContext): string[] =>
  rules.flatMap((rule) => [
    rule,
    rule.replace(/^(\w+\(\/)(\/.*)\)$/s, (_all, start: string, path: string) => `${start}${pathInSandbox(path)})`),
  ]);

async function writeServers({ servers }: CarriedSetup, launch: LaunchContext): Promise<string[]> {
  const entries = Object.entries(servers).map(
    ([name, server]) => [name, serverInSandbox(server, launch.pathInSandbox)] as const,
  );
  const path = join(launch.home, `lidhop-servers-${launch.position}.json`);
  await writeJson(path, { mcpServers: Object.fromEntries(entries) });
  return entries.length > 0 ? [`--mcp-config=${path}`] : [];
}

/** The session gets a copy, since the plugin's own folder may be in the repo, or be another session's too. */
async function writePlugin(plugin: CarriedPlugin, copy: string, launch: LaunchContext): Promise<void> {
  const folder = launch.pathInSandbox(plugin.folder);
  await mapLimited(await sideFilesAt(folder, 'plugin'), async ({ name, path }) => {
    const target = join(copy, name.slice('plugin/'.length));
    await mkdir(dirname(target), { recursive: true });
    await copyFile(path, target);
  });
  await writeJson(join(copy, MANIFEST_FOLDER, 'plugin.json'), plugin.manifest);
  await writeJson(join(copy, HOOKS_FILE), {
    ...plugin.hookFile,
    hooks: hookTable(hooksInSandbox(plugin.hooks, launch)),
  });
  if (await exists(join(folder, PACKAGES_FOLDER)))
    await symlink(join(folder, PACKAGES_FOLDER), join(copy, PACKAGES_FOLDER));
}

async function writePlugins({ plugins }: CarriedSetup, launch: LaunchContext): Promise<string[]> {
  const folder = join(launch.home, `lidhop-plugins-${launch.position}`);
  await removeFolder(folder);
  return Promise.all(
    plugins.map(async (plugin, index) => {
      await writePlugin(plugin, join(folder, String(index)), launch);
      return `--plugin-dir=${join(folder, String(index))}`;
    }),
  );
}

/** A rule file of the user's imports what Claude Code would look for at a path that the sandbox doesn't have. */
async function writeImports({ home, sessionsOfAgent, pathInSandbox }: LaunchContext): Promise<void> {
  const all = sessionsOfAgent.flatMap((session) => carriedSetupOf(session)?.instructions ?? []);
  const moved = all.flatMap(({ absolute }) => absolute).filter((path) => pathInSandbox(path) !== path);
  const lines = new Set([
    ...all.flatMap(({ policy }) => policy ?? []),
    ...moved.map((path) => `@${pathInSandbox(path).replaceAll(' ', '\\ ')}`),
  ]);
  const path = join(home, 'rules', 'lidhop-imports.md');
  await (lines.size > 0 ? writePrivateFile(path, `${[...lines].join('\n\n')}\n`) : rm(path, { force: true }));
}

/** What `--help` says follows a flag: `<` or `[` before a value, or nothing. Undefined if it has no such flag. */
const valueMarkIn = (help: string, name: string): string | undefined =>
  new RegExp(`^ +(?:-[\\w-]+, )?${name}(?:,[ \\w-]+?)?(?: ([<[])|\\s)`, 'm').exec(help)?.slice(1).join('');

/** The flags that Lidhop doesn't know, and that the Claude Code here doesn't list. It would not start with them. */
export const refusedFlags = (launch: LaunchContext): string[] =>
  (carriedSetupOf(launch.session)?.flags ?? []).flatMap(({ name, isUnknown }) =>
    isUnknown && valueMarkIn(launch.help, name) === undefined ? [name] : [],
  );

async function wordsOf({ name, value, isUnknown }: CarriedFlag, launch: LaunchContext): Promise<string[]> {
  if (refusedFlags(launch).includes(name)) return [];
  if (value === undefined || (isUnknown && valueMarkIn(launch.help, name) === '')) return [name];
  if (FILE_FLAGS.includes(name)) return [name, launch.pathInSandbox(value)];
  if (!FILE_FLAGS.includes(`${name}-file`)) return [`${name}=${value}`];
  // A prompt can be longer than a command line.
  const path = join(launch.home, `lidhop${name.slice(1)}-${launch.position}.md`);
  await writePrivateFile(path, value);
  return [`${name}-file`, path];
}

/** A folder may have been refused after the set-up was read. */
export async function foldersHere(folders: string[], { pathInSandbox }: LaunchContext): Promise<string[]> {
  const paths = folders.map(pathInSandbox);
  const found = await Promise.all(paths.map(exists));
  return paths.filter((_path, index) => found[index]);
}

/** Writes the servers, plugins and instructions, and returns the flags that load them, with the user's own. */
export async function placeSetup(setup: CarriedSetup, launch: LaunchContext): Promise<string[]> {
  await writeImports(launch);
  return [
    ...(await Promise.all(setup.flags.map((flag) => wordsOf(flag, launch)))).flat(),
    ...(await writeServers(setup, launch)),
    ...(await writePlugins(setup, launch)),
    ...(await foldersHere(setup.folders.added, launch)).map((path) => `--add-dir=${path}`),
  ];
}
