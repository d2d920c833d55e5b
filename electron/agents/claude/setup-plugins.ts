// A plugin travels as its folder. Its manifest, hooks and MCP servers go in the spec, where their secrets are taken out.
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { SetupItem } from '../../../shared/model/agent-setup';
import { listFolder } from '../../system/files';
import { asRow, at, type Row, textAt } from '../../system/json-rows';
import { commandNeeds } from '../command-needs';
import { hooksIn, withVariables } from '../hook-setup';
import { laptopFileName, laptopFilesAt } from '../laptop-paths';
import { secretsGap } from '../setup-secrets';
import { PACKAGES_FOLDER } from '../side-folders';
import type { CarriedPlugin } from './carried-setup';
import { componentOf, hasNoMarketplace, MANIFEST_FOLDER, type Plugin } from './installed-plugins';
import type { SetupSources } from './setting-layers';
import { canBlock, type HookReader } from './setup-hooks';

export const HOOKS_FILE = 'hooks/hooks.json';
export const SERVERS_FILE = '.mcp.json';
const NOT_SENT = [MANIFEST_FOLDER, SERVERS_FILE, HOOKS_FILE, PACKAGES_FOLDER, 'hooks'];
/** A sandbox has no marketplace to look for dependencies in. They are enabled too, and so come along themselves. */
const NOT_IN_MANIFEST = ['hooks', 'mcpServers', 'dependencies'];

const itemOf = ({ name }: Plugin): SetupItem => ({ kind: 'plugin', name });
const optionsOf = ({ settings }: SetupSources, { id }: Plugin): Row =>
  asRow(at(settings, 'pluginConfigs', id, 'options')) ?? {};
const without = (row: Row, keys: string[]): Row =>
  Object.fromEntries(Object.entries(row).filter(([key]) => !keys.includes(key)));

/** What `${…}` stands for in a plugin's commands. In a sandbox every plugin is an `inline` one. */
export function pluginVariables(sources: SetupSources, plugin: Plugin): Record<string, string> {
  const defaults = Object.entries(asRow(plugin.manifest.userConfig) ?? {}).map(
    ([key, option]) => [key, at(option, 'default')] as const,
  );
  const options = [...defaults, ...Object.entries(optionsOf(sources, plugin))].filter(
    ([, value]) => value !== undefined,
  );
  return {
    ...Object.fromEntries(options.map(([key, value]) => [`user_config.${key}`, String(value)])),
    CLAUDE_PLUGIN_ROOT: plugin.folder,
    CLAUDE_PLUGIN_DATA: join(sources.setup.place.home, 'plugins', 'data', `${plugin.name}-inline`),
  };
}

/** Sends a plugin's files. False, with a gap, if they can't travel. */
export async function sendPlugin(sources: SetupSources, plugin: Plugin): Promise<boolean> {
  const { setup } = sources;
  const { folder } = plugin;
  const { problem } = await laptopFilesAt(folder);
  if (problem) {
    const { hooks } = await componentOf(sources, plugin, 'hooks', HOOKS_FILE);
    setup.leave(itemOf(plugin), problem, { isRule: hooksIn(hooks).some(canBlock) });
    return false;
  }
  const names = [
    ...(await listFolder(folder)),
    ...(await listFolder(join(folder, 'hooks'))).map((name) => `hooks/${name}`),
  ];
  // Scripts read their plugin's version there, but a server that is defined in it may have a secret.
  if (!asRow(plugin.manifest.mcpServers)) names.push(`${MANIFEST_FOLDER}/plugin.json`);
  for (const path of names.filter((name) => !NOT_SENT.includes(name)).map((name) => join(folder, name)))
    setup.fileRoots[laptopFileName(path)] = path;
  setup.carried.push(itemOf(plugin));
  return true;
}

async function checkLanguageServers(sources: SetupSources, plugin: Plugin): Promise<void> {
  const { setup } = sources;
  const { lspServers } = await componentOf(sources, plugin, 'lspServers', '.lsp.json');
  for (const [name, server] of Object.entries(asRow(lspServers) ?? {})) {
    const command = withVariables(textAt(server, 'command') ?? '', pluginVariables(sources, plugin));
    const needs = await commandNeeds([command], { ...setup.place, home: homedir() });
    await setup.sendNeeds(needs, { kind: 'plugin', name: `the language server ${name} of ${plugin.name}` }, false);
  }
}

export async function carryPlugin(sources: SetupSources, plugin: Plugin, reader: HookReader): Promise<CarriedPlugin> {
  const { CLAUDE_PLUGIN_ROOT } = pluginVariables(sources, plugin);
  const hookFile = await componentOf(sources, plugin, 'hooks', HOOKS_FILE);
  await checkLanguageServers(sources, plugin);
  await reader.ofDefinitionsIn(plugin.folder, { CLAUDE_PLUGIN_ROOT });
  return {
    folder: plugin.folder,
    manifest: without(plugin.manifest, NOT_IN_MANIFEST),
    hooks: await reader.ofPlugin(hookFile.hooks, {
      owner: `the plugin ${plugin.name}`,
      variables: { CLAUDE_PLUGIN_ROOT },
    }),
    hookFile: without(hookFile, ['hooks']),
  };
}

/** For a plugin whose files Claude Code reads in the sandbox as they are. */
export async function checkPluginHooks(sources: SetupSources, plugin: Plugin, reader: HookReader): Promise<void> {
  const { hooks } = await componentOf(sources, plugin, 'hooks', HOOKS_FILE);
  await reader.ofDefinition({ hooks }, `the plugin ${plugin.name}`, { CLAUDE_PLUGIN_ROOT: plugin.folder });
}

/** The settings that give the plugins their options, and keep Claude Code from installing those that the repo enables. */
export function pluginSettings(sources: SetupSources, plugins: Plugin[]): Row {
  const { setup, settings } = sources;
  const configs: Row = {};
  for (const plugin of plugins) {
    const { value, missing } = setup.secrets.hide({ options: optionsOf(sources, plugin) }, itemOf(plugin));
    const item: SetupItem = { kind: 'setting', name: `an option of the plugin ${plugin.name}` };
    if (missing.length > 0) setup.gaps.push(secretsGap(item, missing));
    if (Object.values(asRow(plugin.manifest.userConfig) ?? {}).some((option) => at(option, 'sensitive') === true))
      setup.leave(item, 'Claude Code keeps it with your logins, which never move');
    if (Object.keys(value.options).length > 0) configs[`${plugin.name}@inline`] = value;
  }
  const switches = Object.entries(asRow(settings.enabledPlugins) ?? {}).map(
    ([id, isOn]) => [id, hasNoMarketplace(id) && isOn] as const,
  );
  return {
    ...(switches.length > 0 && { enabledPlugins: Object.fromEntries(switches) }),
    ...(Object.keys(configs).length > 0 && { pluginConfigs: configs }),
  };
}
