// Reads the user's set-up of Claude Code on the laptop. launch-setup.ts puts it in place in the sandbox.
import { join } from 'node:path';
import { asRow, keysAt, parseRow, type Row } from '../../system/json-rows';
import type { SessionPlace } from '../session-place';
import type { AgentSetup, SetupRequest } from '../setup';
import { SetupCollector } from '../setup-collector';
import type { CarriedPlugin, CarriedSetup } from './carried-setup';
import { enabledServers } from './enabled-servers';
import { enabledPlugins, type Plugin, pluginsAmongSkills } from './installed-plugins';
import { SessionFlags } from './session-flags';
import { MANAGED_FOLDER, readSources } from './setting-layers';
import { carryFlags } from './setup-flags';
import { carryFolders } from './setup-folders';
import { HookReader } from './setup-hooks';
import { carryInstructions } from './setup-instructions';
import { carryPlugin, checkPluginHooks, pluginSettings, sendPlugin } from './setup-plugins';
import { carryClaudeServer } from './setup-servers';
import { carrySettings } from './setup-settings';

export async function readClaudeSetup(
  place: SessionPlace,
  request: SetupRequest,
  managedFolder = MANAGED_FOLDER,
): Promise<AgentSetup> {
  const setup = new SetupCollector('claude', place, request);
  const sources = await readSources(setup, new SessionFlags(request.launchArguments ?? []), managedFolder);
  const { settings, overrides, rules } = await carrySettings(sources);
  const flags = await carryFlags(sources);

  const sent: Plugin[] = [];
  for (const plugin of await enabledPlugins(sources)) if (await sendPlugin(sources, plugin)) sent.push(plugin);
  const amongSkills = await pluginsAmongSkills(sources);

  const ofRepo = sources.layers.flatMap((layer) => (layer.isInRepo ? [layer.settings] : []));
  const variables = [
    ...request.namedVariables,
    ...[settings, overrides, ...ofRepo].flatMap((each) => keysAt(each, 'env')),
  ];
  const servers = new Map<string, Row>();
  for (const [name, given] of await enabledServers(sources, [...sent, ...amongSkills])) {
    const server = await carryClaudeServer(setup, name, given, variables);
    if (server) servers.set(name, server);
  }

  const reader = new HookReader(sources, [...servers.keys()], variables);
  const hooks = await reader.ofSettings();
  const plugins: CarriedPlugin[] = [];
  for (const plugin of sent) plugins.push(await carryPlugin(sources, plugin, reader));
  for (const plugin of amongSkills) await checkPluginHooks(sources, plugin, reader);
  for (const folder of new Set([place.home, join(place.repo, '.claude'), join(place.cwd, '.claude')]))
    await reader.ofDefinitionsIn(folder);
  for (const { value = '' } of flags.filter(({ name }) => name === '--agents'))
    for (const [name, agent] of Object.entries(parseRow(value) ?? {}))
      await reader.ofDefinition(asRow(agent) ?? {}, `the agent ${name}`);

  return setup.result({
    settings,
    overrides: { ...overrides, ...pluginSettings(sources, sent) },
    rules,
    hooks,
    servers: Object.fromEntries(servers),
    plugins,
    flags,
    folders: await carryFolders(sources),
    instructions: await carryInstructions(sources),
  } satisfies CarriedSetup);
}
