// The plugins that a session has on the laptop, and what each is made of.
import { basename, join, resolve } from 'node:path';
import { exists, listFolder } from '../../system/files';
import { asRow, at, listAt, pick, type Row, textAt } from '../../system/json-rows';
import { mergeSettings, readConfig, type SetupSources } from './setting-layers';

export interface Plugin {
  name: string;
  /** The key of its options in the settings. */
  id: string;
  folder: string;
  manifest: Row;
}

export const MANIFEST_FOLDER = '.claude-plugin';
/** What a marketplace's entry may define in place of the plugin's own manifest. */
const COMPONENTS = ['commands', 'agents', 'skills', 'hooks', 'mcpServers', 'lspServers', 'outputStyles', 'userConfig'];

export const hasNoMarketplace = (id: string): boolean => /@(?:builtin|inline|skills-dir)$/.test(id);

const manifestIn = (folder: string): string => join(folder, MANIFEST_FOLDER, 'plugin.json');

async function readPlugin({ setup }: SetupSources, folder: string, id: string, entry?: Row): Promise<Plugin> {
  const [listedName = '', source = ''] = id.split('@');
  const manifest = mergeSettings(
    { name: listedName },
    pick(entry, COMPONENTS),
    await readConfig(setup, manifestIn(folder)),
  );
  const name = textAt(manifest, 'name') ?? listedName;
  return { name, id: entry ? id : `${name}@${source}`, folder, manifest };
}

async function fromMarketplaces(sources: SetupSources): Promise<Plugin[]> {
  const { setup, settings, flags } = sources;
  const enabled = Object.entries(asRow(settings.enabledPlugins) ?? {}).flatMap(([id, isOn]) => (isOn ? [id] : []));
  if (flags.isMinimal || enabled.length === 0) return [];
  const store = process.env.CLAUDE_CODE_PLUGIN_CACHE_DIR || join(setup.place.home, 'plugins');
  const installed = await readConfig(setup, join(store, 'installed_plugins.json'));
  const marketplaces = await readConfig(setup, join(store, 'known_marketplaces.json'));
  const projects = [setup.place.cwd, setup.place.repo, setup.request.mainRepo];
  const plugins: Plugin[] = [];
  for (const id of enabled.filter((each) => !hasNoMarketplace(each))) {
    const [name, marketplace = ''] = id.split('@');
    const location = textAt(marketplaces, marketplace, 'installLocation') ?? join(store, 'marketplaces', marketplace);
    const catalog = await readConfig(setup, join(location, MANIFEST_FOLDER, 'marketplace.json'));
    const entry = asRow(listAt(catalog, 'plugins').find((each) => at(each, 'name') === name)) ?? {};
    const installs = [at(installed, 'plugins', id)].flat();
    const install =
      installs.find((each) => projects.includes(textAt(each, 'projectPath') ?? '')) ??
      installs.find((each) => at(each, 'scope') === 'user') ??
      installs[0];
    const source = typeof entry.source === 'string' ? resolve(location, entry.source) : undefined;
    // Claude Code loads a plugin of a marketplace on this computer from its source, and not from its cache.
    const isLocal = at(marketplaces, marketplace, 'source', 'source') === 'directory';
    const folder = (isLocal ? source : undefined) ?? textAt(install, 'installPath') ?? source;
    if (folder) plugins.push(await readPlugin(sources, folder, id, entry));
    else setup.leave({ kind: 'plugin', name: id }, 'it is not installed on this computer');
  }
  return plugins;
}

async function pluginFoldersIn(folder: string): Promise<string[]> {
  const children = (await listFolder(folder)).map((name) => join(folder, name));
  const found = await Promise.all(children.map((child) => exists(manifestIn(child))));
  return children.filter((_child, index) => found[index]);
}

async function fromFlags(sources: SetupSources): Promise<Plugin[]> {
  const { setup, flags } = sources;
  const plugins: Plugin[] = [];
  const paths = flags.valuesOf('--plugin-dir').map((path) => resolve(setup.place.cwd, path));
  const archives = [...paths.filter((path) => path.endsWith('.zip')), ...flags.valuesOf('--plugin-url')];
  for (const archive of archives)
    setup.leave(
      { kind: 'plugin', name: basename(archive.replace(/\?.*/, '')) },
      'its hooks can’t be checked in an archive',
      {
        fix: 'Unpack it, and give --plugin-dir the folder.',
        isRule: true,
      },
    );
  for (const given of paths.filter((path) => !archives.includes(path))) {
    const inner = (await exists(manifestIn(given))) ? [] : await pluginFoldersIn(given);
    for (const folder of inner.length > 0 ? inner : [given])
      plugins.push(await readPlugin(sources, folder, `${basename(folder)}@inline`));
  }
  return plugins;
}

/** The plugins among the user's skills. They travel as skills do, and Claude Code finds them by itself. */
export async function pluginsAmongSkills(sources: SetupSources): Promise<Plugin[]> {
  const folders = sources.flags.isMinimal ? [] : await pluginFoldersIn(join(sources.setup.place.home, 'skills'));
  const plugins = await Promise.all(
    folders.map((folder) => readPlugin(sources, folder, `${basename(folder)}@skills-dir`)),
  );
  return plugins.filter(({ id }) => at(sources.settings, 'enabledPlugins', id) !== false);
}

/** One from the command line takes the place of an installed one of the same name. */
export async function enabledPlugins(sources: SetupSources): Promise<Plugin[]> {
  const all = [...(await fromMarketplaces(sources)), ...(await fromFlags(sources))];
  return [...new Map(all.map((plugin) => [plugin.name, plugin])).values()];
}

/** A plugin's usual file for a component, and then what its manifest adds: tables, or the paths of more files. */
export async function componentOf(
  { setup }: SetupSources,
  { folder, manifest }: Plugin,
  key: string,
  usualFile: string,
): Promise<Row> {
  const parts = [usualFile, manifest[key] ?? []]
    .flat()
    .map((part: unknown) => (typeof part === 'string' ? resolve(folder, part) : part));
  const tables: Row[] = [];
  for (const part of new Set(parts)) {
    if (typeof part === 'string' && /\.(?:mcpb|dxt)$/.test(part))
      setup.leave(
        { kind: 'mcp-server', name: basename(part) },
        'it is a bundle that Claude Code unpacked for this computer',
      );
    else tables.push(typeof part === 'string' ? await readConfig(setup, part) : (asRow(part) ?? {}));
  }
  // A file may have its table under the component's name, or be the table.
  return mergeSettings(...tables.map((table) => (key in table || 'modules' in table ? table : { [key]: table })));
}
