import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'smol-toml';
import type { MovedSession } from '../../../shared/model/spec';
import { relativeInside, writePrivateFile } from '../../system/files';
import { asRow, at, pick, type Row, textAt } from '../../system/json-rows';
import type { AgentCommand, LaunchContext } from '../sandbox-agent';
import { holdsPlaceholder, restoreSecrets } from '../setup-secrets';
import { carriedSetupOf } from './carried-setup';
import { configFlags, isEmpty, mapTable, mergeTables, without } from './config-tables';
import { linkLogin } from './login';
import { approvalPolicyOf, isPlanning, sandboxModeOf } from './permissions';
import { overridesFor, overridesToKeep, signInSettings } from './repo-settings';
import { hookSettings } from './sandbox-hooks';
import { extraFoldersHere, settingsHere, writeSetupFiles } from './sandbox-setup';

export interface Access {
  sandbox: string;
  approvalPolicy: string;
}

const FULL_ACCESS: Access = { sandbox: 'danger-full-access', approvalPolicy: 'never' };

export const startsPlanning = (launch: LaunchContext): boolean =>
  launch.isPlanning ?? isPlanning(launch.session.permissions);

export function accessOf({ spec, session }: LaunchContext, isPlan: boolean): Access {
  const sandbox = isPlan ? 'read-only' : sandboxModeOf(session.permissions);
  if (spec.isolation !== 'none' && sandbox !== 'read-only') return FULL_ACCESS;
  return { sandbox, approvalPolicy: approvalPolicyOf(session.permissions) };
}

export const skipsApprovals = (launch: LaunchContext): boolean =>
  accessOf(launch, startsPlanning(launch)) === FULL_ACCESS;

/** The access after a plan, as a turn takes it. */
export async function turnAccessOf(launch: LaunchContext): Promise<Row> {
  const { sandbox, approvalPolicy } = accessOf(launch, false);
  const networkAccess = launch.session.permissions.network === true;
  const writableRoots = await extraFoldersHere(launch);
  const policies: Record<string, Row> = {
    'danger-full-access': { type: 'dangerFullAccess' },
    'workspace-write': { type: 'workspaceWrite', networkAccess, ...(writableRoots.length > 0 && { writableRoots }) },
    'read-only': { type: 'readOnly' },
  };
  return { approvalPolicy, sandboxPolicy: policies[sandbox] };
}

/** Codex refuses to resume a thread under any provider id but the one that it began with. */
function providerSettings({ modelUrl, login }: LaunchContext, id: string): Row {
  if (id === 'openai') return login ? {} : { openai_base_url: modelUrl };
  const route = login ? { requires_openai_auth: true } : { base_url: modelUrl, env_key: 'CODEX_API_KEY' };
  return { model_provider: id, model_providers: { [id]: { name: id, wire_api: 'responses', ...route } } };
}

function settingsOf(launch: LaunchContext, session: MovedSession): Row {
  const { agentSettings, permissions } = session;
  const setup = carriedSetupOf(session);
  // The model is the one that the thread last used.
  const users = setup ? { ...settingsHere(launch, setup), ...pick(agentSettings, ['model']) } : agentSettings;
  return {
    ...users,
    // Otherwise Codex can ask the user only in plan mode.
    features: { default_mode_request_user_input: true, ...asRow(users.features) },
    ...providerSettings(launch, textAt(permissions, 'provider') ?? 'openai'),
  };
}

/** The folders of the sessions that came with their set-up are trusted as on the laptop, and those of any other always. */
function trustOf({ sessionsOfAgent, layout, pathInSandbox }: LaunchContext): Row {
  const levels = sessionsOfAgent.flatMap((session) => {
    const trust = carriedSetupOf(session)?.trust;
    if (trust) return Object.entries(trust).map(([folder, level]) => [pathInSandbox(folder), level] as const);
    return [layout.repo, join(layout.repo, session.folder)].map((folder) => [folder, 'trusted'] as const);
  });
  return Object.fromEntries(levels.map(([folder, level]) => [folder, { trust_level: level }]));
}

/** Writes a config into `home`, and returns the variables that Codex needs in order to use it. */
async function configure(launch: LaunchContext, home: string, settings: Row): Promise<AgentCommand['env']> {
  const config = {
    projects: trustOf(launch),
    ...restoreSecrets(settings, launch.secrets),
    check_for_update_on_startup: false,
    suppress_unstable_features_warning: true,
    cli_auth_credentials_store: signInSettings(launch).cli_auth_credentials_store,
  };
  await writePrivateFile(join(home, 'config.toml'), stringify(config));
  // Codex sets up none of its helper programs when its own folder lies under the temp folder.
  const temp = relativeInside(tmpdir(), home) === null ? tmpdir() : '/var/tmp';
  if (launch.login) await linkLogin(home, launch.login);
  return { CODEX_HOME: home, TMPDIR: temp, ...(!launch.login && { CODEX_API_KEY: launch.placeholderKey }) };
}

const withServers = (settings: Row, servers: Row): Row => ({
  ...settings,
  ...(!isEmpty(servers) && { mcp_servers: servers }),
});

/** Splits settings in two by `isFirst`. Each MCP server counts as a setting of its own. */
function divide(settings: Row, isFirst: (value: unknown, path: string[]) => boolean): [Row, Row] {
  const part = (isWanted: boolean): Row => {
    const among = (table: unknown, ...above: string[]): Row =>
      mapTable(table, (value, key) => (isFirst(value, [...above, key]) === isWanted ? value : undefined));
    return withServers(among(without(settings, ['mcp_servers'])), among(settings.mcp_servers, 'mcp_servers'));
  };
  return [part(true), part(false)];
}

export interface ServerCommand extends AgentCommand {
  /** For the call that opens the thread. */
  threadParams: Row;
}

/**
 * What the sessions share goes into Codex's config, and the rest into the server's flags. Of that rest, what holds a
 * secret is given to the thread instead, over the server's socket.
 */
export async function prepareServer(launch: LaunchContext): Promise<ServerCommand> {
  const { session, sessionsOfAgent, home, secrets, cwd } = launch;
  const setup = carriedSetupOf(session);
  const settings = settingsOf(launch, session);
  const all = sessionsOfAgent.map((each) => restoreSecrets(settingsOf(launch, each), secrets));
  const [shared, own] = divide(settings, (value, path) =>
    all.every((other) => isDeepStrictEqual(at(other, ...path), restoreSecrets(value, secrets))),
  );
  const env = await configure(launch, home, shared);
  if (setup) await writeSetupFiles(launch, setup);
  const folders = await extraFoldersHere(launch);
  const above = mergeTables(
    own,
    setup ? { ...(await overridesToKeep(launch, settings)), hooks: await hookSettings(launch) } : {},
    {
      sandbox_workspace_write: {
        network_access: session.permissions.network === true,
        ...(setup && { writable_roots: folders }),
      },
    },
    (await overridesFor(launch)).settings,
  );
  const [secret, plain] = divide(above, holdsPlaceholder);
  const threadParams = {
    ...(!isEmpty(secret) && { config: restoreSecrets(secret, secrets) }),
    ...(folders.length > 0 && { runtimeWorkspaceRoots: [cwd, ...folders] }),
  };
  return { args: configFlags(plain), env, threadParams };
}

/** The UI gives a thread that is begun with /new the access in its own config, and takes no flags for that. So it has its own folder. */
export async function prepareUi(launch: LaunchContext, home: string): Promise<AgentCommand> {
  const { sandbox, approvalPolicy } = accessOf(launch, false);
  const folders = await extraFoldersHere(launch);
  const env = await configure(launch, home, {
    // The server runs these.
    ...without(settingsOf(launch, launch.session), ['mcp_servers', 'plugins', 'notify', 'shell_environment_policy']),
    sandbox_mode: sandbox,
    approval_policy: approvalPolicy === 'never' ? 'never' : 'on-request',
    ...(folders.length > 0 && { sandbox_workspace_write: { writable_roots: folders } }),
  });
  const { settings } = await overridesFor(launch);
  return { args: configFlags(carriedSetupOf(launch.session) ? without(settings, ['mcp_servers']) : settings), env };
}
