// The MCP servers that a session has on the laptop.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { exists } from '../../system/files';
import { asRow, at, keysAt, listAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { MCP_NAME } from '../definition';
import { withVariables } from '../hook-setup';
import { componentOf, type Plugin } from './installed-plugins';
import { isPluginOnly, managedSettings, readConfig, readJsonFlag, type SetupSources } from './setting-layers';
import { foldersDownTo } from './setup-instructions';
import { pluginVariables, SERVERS_FILE } from './setup-plugins';

type Servers = [name: string, server: Row][];

const serversIn = (file: unknown): Servers =>
  keysAt(file, 'mcpServers').map((name) => [name, asRow(at(file, 'mcpServers', name)) ?? {}]);

const commandOf = (server: Row): string[] => [textAt(server, 'command') ?? '', ...textsAt(server, 'args')];

/** Changes every text in a server's definition. */
export const withTexts = (server: Row, change: (text: string) => string): Row =>
  JSON.parse(JSON.stringify(server), (_key, value: unknown) =>
    typeof value === 'string' ? change(value) : value,
  ) as Row;

async function ofProject({ setup, settings, state }: SetupSources): Promise<Servers> {
  const listed = (key: string): string[] => [settings, state.project].flatMap((source) => textsAt(source, key));
  const areAllApproved = [settings, state.project].some((source) => source.enableAllProjectMcpServers === true);
  const files = await Promise.all(
    foldersDownTo(setup.place.cwd).map((folder) => readConfig(setup, join(folder, SERVERS_FILE))),
  );
  return files.flatMap(serversIn).filter(([name]) => {
    if (listed('disabledMcpjsonServers').includes(name)) return false;
    if (areAllApproved || listed('enabledMcpjsonServers').includes(name)) return true;
    const fix = 'To have it there, approve it when Claude Code asks at its start.';
    if (name !== MCP_NAME)
      setup.leave({ kind: 'mcp-server', name }, `it is in ${SERVERS_FILE}, and you have not approved it`, { fix });
    return false;
  });
}

/** Under these names their tools are called what they were called on the laptop. */
async function ofPlugin(sources: SetupSources, plugin: Plugin): Promise<Servers> {
  const variables = pluginVariables(sources, plugin);
  const { CLAUDE_PLUGIN_ROOT, CLAUDE_PLUGIN_DATA } = variables;
  return serversIn(await componentOf(sources, plugin, 'mcpServers', SERVERS_FILE)).map(([name, server]) => [
    `plugin:${plugin.name}:${name}`,
    {
      ...withTexts(server, (text) => withVariables(text, variables)),
      ...('command' in server && {
        env: withTexts({ CLAUDE_PLUGIN_ROOT, CLAUDE_PLUGIN_DATA, ...asRow(server.env) }, (text) =>
          withVariables(text, variables),
        ),
      }),
    },
  ]);
}

function matchesEntry([name, server]: Servers[number], entry: unknown): boolean {
  const pattern = textAt(entry, 'serverUrl')
    ?.replace(/[^\w*]/g, '\\$&')
    .replaceAll('*', '.*');
  if (pattern !== undefined) return new RegExp(`^${pattern}/?$`, 'i').test(textAt(server, 'url') ?? '');
  return at(entry, 'serverName') === name || isDeepStrictEqual(at(entry, 'serverCommand'), commandOf(server));
}

/** Decided here, since a command is written differently in a sandbox. */
function isPermitted(sources: SetupSources, named: Servers[number]): boolean {
  const managed = managedSettings(sources);
  const allowed = (managed.allowManagedMcpServersOnly === true ? managed : sources.settings).allowedMcpServers;
  if (listAt(sources.settings, 'deniedMcpServers').some((entry) => matchesEntry(named, entry))) return false;
  if (!Array.isArray(allowed)) return true;
  // Where the list has commands or URLs, a name is not enough for a server of that kind.
  const exact = allowed.filter((entry) => at(entry, 'command' in named[1] ? 'serverCommand' : 'serverUrl'));
  return (exact.length > 0 ? exact : allowed).some((entry) => matchesEntry(named, entry));
}

/** The weakest first. */
async function configured(sources: SetupSources, plugins: Plugin[]): Promise<Servers> {
  const { setup, flags, state, managedFolder } = sources;
  const managed = join(managedFolder, 'managed-mcp.json');
  if (await exists(managed)) return serversIn(await readConfig(setup, managed));
  const given = await Promise.all(
    flags.valuesOf('--mcp-config').map((value) => readJsonFlag(setup, '--mcp-config', value)),
  );
  if (flags.has('--strict-mcp-config') || flags.isMinimal) return given.flatMap(serversIn);
  const reads = (scope: string): boolean => flags.reads(scope) && !isPluginOnly(sources, 'mcp');
  for (const name of textsAt(state.user, 'claudeAiMcpEverConnected'))
    if (!textsAt(state.project, 'disabledMcpServers').includes(name))
      setup.leave({ kind: 'mcp-server', name }, 'it is a connector of your claude.ai login, which never moves');
  return [
    ...(await Promise.all(plugins.map((plugin) => ofPlugin(sources, plugin)))).flat(),
    ...(reads('user') ? serversIn(state.user) : []),
    ...(reads('project') ? await ofProject(sources) : []),
    ...(reads('local') ? serversIn(state.project) : []),
    ...given.flatMap(serversIn),
    ...serversIn({ mcpServers: managedSettings(sources).managedMcpServers }),
  ];
}

/** Without Lidhop's own, which a sandbox must not have. */
export async function enabledServers(sources: SetupSources, plugins: Plugin[]): Promise<Servers> {
  const off = [MCP_NAME, ...textsAt(sources.state.project, 'disabledMcpServers')];
  const isLidhop = (server: Row): boolean => /(?:^|[/ ])lidhop(?:\.cjs)? mcp\b/i.test(commandOf(server).join(' '));
  return [...new Map(await configured(sources, plugins))].filter(
    (named) => !off.includes(named[0]) && !isLidhop(named[1]) && isPermitted(sources, named),
  );
}
