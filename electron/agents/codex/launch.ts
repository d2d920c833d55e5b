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

/** Writes the settings that Codex's sessions share, and returns this session's own, for its server and for its UI. */
export async function prepareLaunch(launch: LaunchContext): Promise<{ server: AgentCommand; ui: AgentCommand }> {
  const { session, sessionsOfAgent, layout, home, modelUrl, placeholderKey } = launch;
  const all = sessionsOfAgent.map((each) => settingsOf(each, modelUrl));
  const { shared, own } = splitSettings(settingsOf(session, modelUrl), all);
  const folders = [layout.repo, ...sessionsOfAgent.map(({ folder }) => join(layout.repo, folder))];
  const config = {
    ...shared,
    check_for_update_on_startup: false,
    suppress_unstable_features_warning: true,
    projects: Object.fromEntries(folders.map((folder) => [folder, { trust_level: 'trusted' }])),
  };
  await writePrivateFile(join(home, 'config.toml'), stringify(config));
  const { sandbox, approvalPolicy } = accessOf(launch, startsPlanning(launch));
  const args = [
    ...configFlags(own),
    ...(await overridesFor(launch)).flags,
    // Each session has its own key, so none is kept in the folder that they share.
    ...configFlags({ cli_auth_credentials_store: 'ephemeral' }),
  ];
  const access = configFlags({
    sandbox_mode: sandbox,
    approval_policy: approvalPolicy,
    'sandbox_workspace_write.network_access': session.permissions.network === true,
  });
  // Codex sets up none of its helper programs when its own folder lies under the temp folder.
  const temp = relativeInside(tmpdir(), home) === null ? tmpdir() : '/var/tmp';
  const env = { CODEX_HOME: home, CODEX_API_KEY: placeholderKey, TMPDIR: temp };
  return { server: { args: [...args, ...access], env }, ui: { args, env } };
}
