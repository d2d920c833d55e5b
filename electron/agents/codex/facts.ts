import { join } from 'node:path';
import type { Permissions } from '../../../shared/model/agents';
import { exists, readText, relativeInside } from '../../system/files';
import { asRow, at, keysAt, listAt, parseRow, pick, type Row, rowsOf, textAt, textsAt } from '../../system/json-rows';
import type { SessionFacts } from '../definition';
import type { SessionPlace } from '../session-place';
import { readToml } from './config-tables';
import { isPlanning } from './permissions';

/** For a session that moves without its set-up, as under the consent to an older release. */
const SETTINGS_THAT_TRAVEL = [
  'model',
  'model_reasoning_effort',
  'model_verbosity',
  'personality',
  'developer_instructions',
  'features',
  'analytics',
  'feedback',
];

const FROM_PLAN_TO_KEY =
  'Codex is signed in with ChatGPT here. Under an API key the session may go on without its earlier reasoning, which is encrypted for that account.';
const FROM_KEY_TO_PLAN =
  'If this session began under an API key or another account, its earlier reasoning is encrypted for that one, and your plan may refuse it.';

async function readConfig(path: string, warnings: string[]): Promise<Row> {
  const config = await readToml(path);
  if (!config) warnings.push(`${path} can’t be read, so the sandbox goes without its settings.`);
  return config ?? {};
}

/** The sandbox mode of a permission profile. When the user changes modes between turns, Codex records only the profile. */
function modeOfProfile(profile: unknown): string | undefined {
  if (textAt(profile, 'type') === 'disabled' || textAt(profile, 'file_system', 'type') === 'unrestricted')
    return 'danger-full-access';
  const entries = listAt(profile, 'file_system', 'entries');
  if (entries.length === 0) return undefined;
  return entries.some((entry) => at(entry, 'access') === 'write') ? 'workspace-write' : 'read-only';
}

/** Only the kind of sign-in is read. A login is never copied. */
export async function usesSubscription(home: string): Promise<boolean> {
  const file = join(home, 'auth.json');
  return (await exists(file)) && asRow(parseRow((await readText(file)) ?? '')?.tokens) !== undefined;
}

function restrictionOf(permissions: Permissions): string | null {
  if (isPlanning(permissions)) return 'plan mode';
  return permissions.sandbox === 'read-only' ? 'read-only mode' : null;
}

export async function codexFacts({ home, repo }: SessionPlace, transcript: string | undefined): Promise<SessionFacts> {
  const warnings: string[] = [];
  const config = await readConfig(join(home, 'config.toml'), warnings);
  const permissions: Row = {
    provider: textAt(config, 'model_provider') ?? 'openai',
    model: config.model,
    sandbox: config.sandbox_mode,
    approval: config.approval_policy,
    network: at(config, 'sandbox_workspace_write', 'network_access') === true,
  };
  let folders: string[] = [];
  let version: string | null = null;
  for await (const { type, payload } of rowsOf(transcript, [
    '"session_meta"',
    '"turn_context"',
    '"thread_settings_applied"',
  ])) {
    version = textAt(payload, 'cli_version') ?? version;
    if (type === 'session_meta') permissions.provider = textAt(payload, 'model_provider') ?? permissions.provider;
    const thread = type === 'event_msg' ? asRow(at(payload, 'thread_settings')) : undefined;
    const context = type === 'turn_context' ? asRow(payload) : thread;
    if (!context) continue;
    Object.assign(permissions, {
      model: context.model,
      approval: context.approval_policy,
      sandbox:
        textAt(context, 'sandbox_policy', 'type') ?? modeOfProfile(context.permission_profile) ?? permissions.sandbox,
      network: textAt(context, 'permission_profile', 'network') === 'enabled',
      thread: thread ?? permissions.thread,
    });
    folders = [...textsAt(context, 'runtime_workspace_roots'), ...textsAt(context, 'sandbox_policy', 'writable_roots')];
  }

  const model = textAt(permissions, 'model') ?? null;
  const warningsByAuth = (await usesSubscription(home)) ? { key: FROM_PLAN_TO_KEY } : { login: FROM_KEY_TO_PLAN };
  return {
    permissions,
    settings: { ...pick(config, SETTINGS_THAT_TRAVEL), ...(model ? { model } : {}) },
    model,
    version,
    restriction: restrictionOf(permissions),
    mcpServers: keysAt(config, 'mcp_servers'),
    extraFolders: [...new Set(folders)].filter((folder) => relativeInside(repo, folder) === null),
    warnings,
    ...(transcript && { warningsByAuth }),
  };
}
