// Sends the installed copies of the plugins that are on. Their hooks and MCP servers are judged like the user's own.
import { stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { SetupItem } from '../../../shared/model/agent-setup';
import { logIgnored } from '../../system/debug-log';
import { exists, listFolder, relativeInside } from '../../system/files';
import { asRow, at, keysAt, listAt, type Row, textAt } from '../../system/json-rows';
import { withVariables } from '../hook-setup';
import { laptopFileName, laptopFilesAt } from '../laptop-paths';
import type { SetupCollector } from '../setup-collector';
import type { CarriedPlugin } from './carried-setup';
import { mapTable, without } from './config-tables';
import { withServer } from './daemon';
import { type HookSource, readJsonSettings } from './setup-hooks';
import { carryServers } from './setup-servers';

const MANIFESTS = [
  '.codex-plugin/plugin.json',
  '.claude-plugin/plugin.json',
  '.cursor-plugin/plugin.json',
  'plugin.json',
];
/** Its plugins drive the browser and the screen of the computer that the app runs on. */
const DESKTOP_MARKETPLACE = 'openai-bundled';

interface Plugin {
  /** As in `name@marketplace`. */
  id: string;
  root: string;
  manifestFile: string;
  manifest: Row;
  /** What Codex tells its hooks. */
  folders: Record<string, string>;
}

/** Codex uses the copy that is called `local`, or else the highest version. */
async function installed(setup: SetupCollector, id: string): Promise<Plugin | undefined> {
  const [, name = '', marketplace = ''] = /^([\w.-]+)@([\w.-]+)$/.exec(id) ?? [];
  const plugins = join(setup.place.home, 'plugins');
  const folder = join(plugins, 'cache', marketplace, name);
  const versions = (await listFolder(folder)).filter((version) => name && !version.startsWith('.'));
  const highest = versions.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1);
  const root = highest && join(folder, versions.includes('local') ? 'local' : highest);
  const found = await Promise.all(MANIFESTS.map(async (file) => !!root && exists(join(root, file))));
  const manifestFile = MANIFESTS[found.indexOf(true)];
  if (!root || !manifestFile) return undefined;
  const data = join(plugins, 'data', `${name}-${marketplace}`);
  const folders = { PLUGIN_ROOT: root, CLAUDE_PLUGIN_ROOT: root, PLUGIN_DATA: data, CLAUDE_PLUGIN_DATA: data };
  return { id, root, manifestFile, manifest: await readJsonSettings(setup, join(root, manifestFile)), folders };
}

/** Whether a plugin's hook is marked as changed, by all that the answer depends on. */
const knownChanges = new Map<string, boolean>();

/** Trust in a plugin's hook covers the plugin's files too, by a hash that only Codex can make. */
async function hasChanged(home: string, { root }: Plugin, key: string, state: unknown): Promise<boolean> {
  const question = JSON.stringify([root, (await stat(root)).mtimeMs, key, state]);
  if (!knownChanges.has(question)) {
    const listing = await withServer(home, (call) => call('hooks/list', { cwds: [home] })).catch(
      logIgnored('ask Codex which hooks it trusts'),
    );
    const hooks = listAt(listAt(listing, 'data')[0], 'hooks');
    const hook = hooks.find((each) => at(each, 'key') === key);
    knownChanges.set(question, at(hook, 'trustStatus') === 'modified');
  }
  return knownChanges.get(question) === true;
}

/** A manifest gives these as a path or inline, or as a list of either. */
async function partsOf(
  setup: SetupCollector,
  plugin: Plugin,
  key: string,
  usual: string,
): Promise<{ file?: string; content: Row }[]> {
  const parts = [];
  for (const part of [plugin.manifest[key] ?? usual].flat()) {
    const file = typeof part === 'string' ? resolve(plugin.root, part) : undefined;
    parts.push({ file, content: file ? await readJsonSettings(setup, file) : (asRow(part) ?? {}) });
  }
  return parts;
}

/** As it would be written in config.toml. */
function asOwnServer({ root, manifestFile, folders }: Plugin, given: unknown): Row {
  // Only the format that several agents share has variables in a server's settings, and starts it in the plugin's folder.
  const isShared = manifestFile === 'plugin.json';
  const expand = (_key: string, value: unknown): unknown =>
    isShared && typeof value === 'string' ? withVariables(value, folders) : value;
  const { headers, ...server } = without(JSON.parse(JSON.stringify(given), expand), ['type']);
  const cwd = textAt(server, 'cwd') ?? (isShared && server.command ? '.' : undefined);
  return { ...server, ...(asRow(headers) && { http_headers: headers }), ...(cwd && { cwd: resolve(root, cwd) }) };
}

/** The fewest paths that cover all of `path` but `excluded`. */
async function pathsAround(path: string, excluded: readonly string[]): Promise<string[]> {
  if (excluded.includes(path)) return [];
  if (!excluded.some((file) => relativeInside(path, file) !== null)) return [path];
  const children = await listFolder(path);
  return (await Promise.all(children.map((child) => pathsAround(join(path, child), excluded)))).flat();
}

async function carryPlugin(
  setup: SetupCollector,
  plugin: Plugin,
  settings: Row,
): Promise<{ carried: CarriedPlugin; hooks: HookSource[] }> {
  const { id, root, manifestFile, manifest, folders } = plugin;
  const hookParts = await partsOf(setup, plugin, 'hooks', 'hooks/hooks.json');
  const serverParts = await partsOf(
    setup,
    plugin,
    'mcpServers',
    manifestFile === 'plugin.json' ? 'mcp.json' : '.mcp.json',
  );
  // The sandbox writes its own forms of these, which hold no secret that the user has not named.
  const usual = [...MANIFESTS, 'hooks/hooks.json', '.mcp.json'].map((file) => join(root, file));
  const excluded = [...usual, ...[...hookParts, ...serverParts].flatMap(({ file }) => file ?? [])];
  for (const path of await pathsAround(root, excluded)) setup.fileRoots[laptopFileName(path)] = path;

  const given = Object.assign({}, ...serverParts.map(({ content }) => content.mcpServers ?? content)) as Row;
  // A server of the user's own takes the place of a plugin's with the same name.
  const isOn = (name: string): boolean =>
    at(settings, 'plugins', id, 'mcp_servers', name, 'enabled') !== false && !at(settings, 'mcp_servers', name);
  const servers = await carryServers(
    setup,
    mapTable(given, (server) => asRow(server) && asOwnServer(plugin, server)),
    isOn,
  );
  if (manifest.apps !== undefined || (await exists(join(root, '.app.json'))))
    setup.leave({ kind: 'mcp-server', name: `the apps of the plugin ${id}` }, 'they come with your ChatGPT login');

  const changed = (key: string): Promise<boolean> =>
    hasChanged(setup.place.home, plugin, key, at(settings, 'hooks', 'state', key));
  const hooks = hookParts.map(({ file, content }, index) => ({
    names: [`${id}:${file ? relative(root, file) : `plugin.json#hooks[${index}]`}`],
    table: content.hooks,
    plugin: { name: id, folders, hasChanged: changed },
  }));
  return { carried: { root, manifest: without(manifest, ['hooks', 'mcpServers', '$schema']), servers }, hooks };
}

export async function carryPlugins(
  setup: SetupCollector,
  settings: Row,
): Promise<{ plugins: CarriedPlugin[]; hooks: HookSource[] }> {
  const result = { plugins: [] as CarriedPlugin[], hooks: [] as HookSource[] };
  for (const id of at(settings, 'features', 'plugins') === false ? [] : keysAt(settings, 'plugins')) {
    const plugin = at(settings, 'plugins', id, 'enabled') === false ? undefined : await installed(setup, id);
    if (!plugin) continue;
    const item: SetupItem = { kind: 'plugin', name: id };
    const problem = id.endsWith(`@${DESKTOP_MARKETPLACE}`)
      ? 'it is a part of Codex’s desktop app'
      : (await laptopFilesAt(plugin.root, { withPackages: true })).problem;
    if (problem) {
      const isRule = keysAt(settings, 'hooks', 'state').some((key) => key.startsWith(`${id}:`));
      setup.leave(item, problem, { isRule });
      continue;
    }
    const { carried, hooks } = await carryPlugin(setup, plugin, settings);
    result.plugins.push(carried);
    result.hooks.push(...hooks);
    setup.carried.push(item);
  }
  return result;
}
