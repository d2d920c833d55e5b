import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import type { MovedSession } from '../../../shared/model/spec';
import { relativeInside, writePrivateFile } from '../../system/files';
import { asRow, type Row, textAt } from '../../system/json-rows';
import { splitSettings } from '../driving';
import type { AgentCommand, LaunchContext } from '../sandbox-agent';
import { approvalPolicyOf, isPlanning, sandboxModeOf } from './permissions';
import { overridesFor } from './repo-settings';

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
export function turnAccessOf(launch: LaunchContext): Row {
  const { sandbox, approvalPolicy } = accessOf(launch, false);
  const networkAccess = launch.session.permissions.network === true;
  const policies: Record<string, Row> = {
    'danger-full-access': { type: 'dangerFullAccess' },
    'workspace-write': { type: 'workspaceWrite', networkAccess },
    'read-only': { type: 'readOnly' },
  };
  return { approvalPolicy, sandboxPolicy: policies[sandbox] };
}

function settingsOf({ agentSettings, permissions }: MovedSession, modelUrl: string): Row {
  // Codex refuses to resume a thread under any provider id but the one that it began with.
  const id = textAt(permissions, 'provider') ?? 'openai';
  const provider = { name: id, base_url: modelUrl, wire_api: 'responses', env_key: 'CODEX_API_KEY' };
  return {
    ...agentSettings,
    // Otherwise Codex can ask the user only in plan mode.
    features: { default_mode_request_user_input: true, ...asRow(agentSettings.features) },
    ...(id === 'openai' ? { openai_base_url: modelUrl } : { model_provider: id, model_providers: { [id]: provider } }),
  };
}

/** A value as TOML on one line, for `-c`. */
function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join()}]`;
  const table = asRow(value);
  if (!table) return JSON.stringify(value);
  const pairs = Object.entries(table).map(([name, inner]) => `${JSON.stringify(name)}=${inlineToml(inner)}`);
  return `{${pairs.join()}}`;
}

const configFlags = (settings: Row): string[] =>
  Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${inlineToml(value)}`]);

/** Writes a config into `home`, and returns what Codex needs in order to use it. */
async function configure(launch: LaunchContext, home: string, settings: Row): Promise<AgentCommand> {
  const { sessionsOfAgent, layout, placeholderKey } = launch;
  const folders = [layout.repo, ...sessionsOfAgent.map(({ folder }) => join(layout.repo, folder))];
  const config = {
    ...settings,
    check_for_update_on_startup: false,
    suppress_unstable_features_warning: true,
    // Each session has its own key, so none is kept in the folder that they share.
    cli_auth_credentials_store: 'ephemeral',
    projects: Object.fromEntries(folders.map((folder) => [folder, { trust_level: 'trusted' }])),
  };
  await writePrivateFile(join(home, 'config.toml'), stringify(config));
  // Codex sets up none of its helper programs when its own folder lies under the temp folder.
  const temp = relativeInside(tmpdir(), home) === null ? tmpdir() : '/var/tmp';
  const env = { CODEX_HOME: home, CODEX_API_KEY: placeholderKey, TMPDIR: temp };
  return { args: (await overridesFor(launch)).flags, env };
}

/** What the sessions share goes into Codex's config, and the rest into the server's flags. */
export async function prepareServer(launch: LaunchContext): Promise<AgentCommand> {
  const { session, sessionsOfAgent, home, modelUrl } = launch;
  const all = sessionsOfAgent.map((each) => settingsOf(each, modelUrl));
  const { shared, own } = splitSettings(settingsOf(session, modelUrl), all);
  const { args, env } = await configure(launch, home, shared);
  const network = { 'sandbox_workspace_write.network_access': session.permissions.network === true };
  return { args: [...configFlags({ ...own, ...network }), ...args], env };
}

/** The UI gives a thread that is begun with /new the access in its own config, and takes no flags for that. So it has its own folder. */
export function prepareUi(launch: LaunchContext, home: string): Promise<AgentCommand> {
  const { sandbox, approvalPolicy } = accessOf(launch, false);
  const access = { sandbox_mode: sandbox, approval_policy: approvalPolicy === 'never' ? 'never' : 'on-request' };
  return configure(launch, home, { ...settingsOf(launch.session, launch.modelUrl), ...access });
}
