// Reads the user's set-up of Codex on the laptop. sandbox-setup.ts is its other end.
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { exists, realPathOrSame, relativeInside } from '../../system/files';
import { at, keysAt, pick, type Row, textAt, textsAt } from '../../system/json-rows';
import type { SessionPlace } from '../session-place';
import type { AgentSetup, SetupRequest } from '../setup';
import { SetupCollector, shortPath } from '../setup-collector';
import { transcriptOf } from '../transcript';
import type { CarriedSetup } from './carried-setup';
import { type LaptopConfig, readLaptopConfig, readLayer, valuesOf } from './config-layers';
import { isEmpty, mergeTables } from './config-tables';
import { codexFacts, usesSubscription } from './facts';
import { codexFormat } from './format';
import { movesWithRepo, pathsIn, sendProjectFiles, sendSystemFiles, withSkillsAsFound } from './setup-files';
import { carryHooks, hookSourcesOf } from './setup-hooks';
import { carryPlugins } from './setup-plugins';
import { readRequirements, type Requirements } from './setup-requirements';
import { carryServers } from './setup-servers';
import { carrySettings, leavePermissionProfile, settingItems } from './setup-settings';

const SYSTEM_FOLDER =
  process.platform === 'win32' ? join(process.env.ProgramData ?? 'C:\\ProgramData', 'OpenAI', 'Codex') : '/etc/codex';

async function withServers(
  setup: SetupCollector,
  carried: Row,
  given: Row,
  { allowsServer }: Requirements,
): Promise<Row> {
  const servers = await carryServers(setup, given.mcp_servers, allowsServer);
  return isEmpty(servers) ? carried : { ...carried, mcp_servers: servers };
}

/** A role's file is a config of its own, which may hold keys too. So it travels as settings, and not as a file. */
async function carryRoles(
  setup: SetupCollector,
  config: LaptopConfig,
  requirements: Requirements,
): Promise<CarriedSetup['roles']> {
  const { settings, layers } = config;
  const declared = keysAt(settings, 'agents').flatMap((name) => textAt(settings, 'agents', name, 'config_file') ?? []);
  const folders = layers.filter(({ source }) => source !== 'flags').map(({ file }) => join(dirname(file), 'agents'));
  const found = (await Promise.all(folders.map(pathsIn))).flat().filter((path) => path.endsWith('.toml'));
  const roles: CarriedSetup['roles'] = {};
  for (const path of new Set([...found, ...declared])) {
    if (await movesWithRepo(setup, path)) continue;
    const { settings: role } = await readLayer(setup, 'user', path);
    // A role may be read-only, whatever the session's access is.
    const carried = { ...(await carrySettings(setup, role)), ...pick(role, ['sandbox_mode']) };
    roles[path] = await withServers(setup, carried, role, requirements);
    setup.carried.push({ kind: 'instructions', name: shortPath(path) });
  }
  return roles;
}

async function extraFoldersOf(place: SessionPlace, { settings, flags }: LaptopConfig): Promise<string[]> {
  const named = [
    ...valuesOf(flags, '--add-dir').map((folder) => resolve(place.cwd, folder)),
    ...textsAt(settings, 'sandbox_workspace_write', 'writable_roots'),
    ...(await codexFacts(place, await transcriptOf(codexFormat, place))).extraFolders,
  ];
  const folders: string[] = [];
  for (const folder of new Set(await Promise.all(named.map(realPathOrSame))))
    if (relativeInside(place.home, folder) === null && (await exists(folder))) folders.push(folder);
  return folders;
}

export async function readCodexSetup(
  place: SessionPlace,
  request: SetupRequest,
  systemFolder = SYSTEM_FOLDER,
): Promise<AgentSetup> {
  const setup = new SetupCollector('codex', place, request);
  const requirements = await readRequirements(setup, systemFolder);
  const layered = await readLaptopConfig(setup, systemFolder);
  const config = { ...layered, settings: mergeTables(layered.settings, requirements.settings) };

  const plain = await carrySettings(setup, config.settings);
  setup.carried.push(...settingItems(plain));
  leavePermissionProfile(setup, config.settings);
  const settings = await withServers(
    setup,
    await withSkillsAsFound(setup, config, plain),
    config.settings,
    requirements,
  );
  if (at(config.settings, 'features', 'apps') !== false && (await usesSubscription(place.home)))
    setup.leave({ kind: 'mcp-server', name: 'your ChatGPT account’s apps and plugins' }, 'logins never move');

  const { plugins, hooks: ofPlugins } = await carryPlugins(setup, config.settings);
  const sources = [requirements.hooks, ...(await hookSourcesOf(setup, config.layers)), ...ofPlugins];
  const allowed = sources.filter(({ isManaged }) => isManaged === true || requirements.allowsOwnHooks);
  const hooks = await carryHooks(setup, config, allowed);
  await sendProjectFiles(setup, config);
  await sendSystemFiles(setup, systemFolder);

  const extraFolders = await extraFoldersOf(place, config);
  setup.extraFolders.push(...extraFolders.filter((folder) => relativeInside(place.repo, folder) === null));
  const root = config.folders[0]?.folder ?? place.repo;
  return setup.result({
    settings,
    hooks,
    plugins,
    roles: await carryRoles(setup, config, requirements),
    rules: requirements.rules,
    trust: Object.fromEntries(config.folders.flatMap(({ folder, trust }) => (trust ? [[folder, trust]] : []))),
    projectRoot: relativeInside(place.repo, root) === null ? root : undefined,
    extraFolders,
    laptopHome: homedir(),
  } satisfies CarriedSetup);
}
