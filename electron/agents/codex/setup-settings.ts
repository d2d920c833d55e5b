// Sends Codex's settings. All of them travel, apart from those that are named here.
import { homedir } from 'node:os';
import type { SetupItem } from '../../../shared/model/agent-setup';
import { asRow, at, keysAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { commandNeeds } from '../command-needs';
import type { SetupCollector } from '../setup-collector';
import { secretsGap } from '../setup-secrets';
import { mapTable, without } from './config-tables';
import { sendPath } from './setup-files';

/** The sandbox has its own provider, key, folders and access, so that nothing is lost with these. */
const OF_THE_LAPTOP = new RegExp(
  `^(?:${[
    ...['model_providers?', 'oss_provider', String.raw`\w+_base_url`, String.raw`forced_\w+`],
    ...['cli_auth_credentials_store', String.raw`mcp_oauth_\w+`, 'mcp_enterprise_managed_auth'],
    ...['sqlite_home', 'log_dir', 'rollout_trace', String.raw`experimental_thread_store\w*`, String.raw`js_repl_\w+`],
    ...['sandbox_mode', 'sandbox_workspace_write', 'approval_policy', 'default_permissions', 'permissions'],
    ...['desktop', 'windows', 'audio', 'cloud', 'check_for_update_on_startup'],
  ].join('|')})$`,
);
/** These travel in another form. A plugin runs from its installed copy, and needs no marketplace. */
const SENT_OTHERWISE = ['hooks', 'mcp_servers', 'projects', 'profile', 'profiles', 'marketplaces'];
const INSTRUCTION_FILES = ['model_instructions_file', 'experimental_compact_prompt_file', 'model_catalog_json'];
/** What Codex notes for itself, and what the preview names in its own words. */
const NOT_LISTED = ['notice', 'plugins', 'model'];

const itemFor = (key: string): SetupItem => ({
  kind: /instructions|_prompt/.test(key) ? 'instructions' : 'setting',
  name: key,
});

/** The sandbox takes the place of Codex's own, which alone enforces a permission profile. */
export function leavePermissionProfile(setup: SetupCollector, settings: Row): void {
  const seen = new Set<string>();
  let name = textAt(settings, 'default_permissions');
  for (; name && !seen.has(name); name = textAt(settings, 'permissions', name, 'extends')) seen.add(name);
  const profiles = [...seen].flatMap((each) => asRow(at(settings, 'permissions', each)) ?? []);
  if (profiles.length === 0) return;
  const item: SetupItem = { kind: 'setting', name: `the permission profile ${[...seen][0] ?? ''}` };
  const isRule = /:"(?:deny|none|read)"/.test(JSON.stringify(profiles).replace(/":\w+":"read"/g, ''));
  setup.leave(item, 'its limits on files and hosts give way to the sandbox’s own', { isRule });
}

function carryVariables(setup: SetupCollector, policy: Row): Row {
  const set = mapTable(policy.set, (value, name) => {
    const item: SetupItem = { kind: 'variable', name };
    if (['PATH', 'HOME', 'TMPDIR'].includes(name)) return void setup.leave(item, 'the sandbox has its own');
    const { value: hidden, missing } = setup.secrets.hide({ set: { [name]: value } }, item);
    if (missing.length > 0) setup.gaps.push(secretsGap(item, missing));
    else setup.carried.push(item);
    return hidden.set[name];
  });
  return { ...policy, set };
}

/** `notify` is a command that Codex runs after each turn. */
async function carryNotify(setup: SetupCollector, words: string[], item: SetupItem): Promise<string[] | undefined> {
  const needs = await commandNeeds(words, { ...setup.place, home: homedir() });
  return (await setup.sendNeeds(needs, item, false)) ? needs.command : undefined;
}

async function carrySetting(setup: SetupCollector, key: string, given: unknown): Promise<unknown> {
  const item = itemFor(key);
  if (key === 'shell_environment_policy') return carryVariables(setup, asRow(given) ?? {});
  const { value: table, missing } = setup.secrets.hide({ [key]: given }, item);
  const value = table[key];
  if (missing.length > 0) {
    // Instructions make sense without their secret. Any other setting may not.
    const isKept = item.kind === 'instructions';
    setup.gaps.push(secretsGap(isKept ? { ...item, name: `a part of ${key}` } : item, missing));
    return isKept ? value : undefined;
  }
  if (key === 'notify') return carryNotify(setup, textsAt(value), item);
  if (INSTRUCTION_FILES.includes(key) && !(await sendPath(setup, String(value), item))) return undefined;
  return value;
}

/** The settings of the session, or of an agent role, apart from hooks and MCP servers. */
export async function carrySettings(setup: SetupCollector, settings: Row): Promise<Row> {
  const carried = new Map<string, unknown>();
  for (const key of keysAt(without(settings, SENT_OTHERWISE))) {
    const value = OF_THE_LAPTOP.test(key) ? undefined : await carrySetting(setup, key, settings[key]);
    if (value !== undefined) carried.set(key, value);
  }
  return Object.fromEntries(carried);
}

export const settingItems = (settings: Row): SetupItem[] => keysAt(without(settings, NOT_LISTED)).map(itemFor);
