// What the laptop's administrator requires of Codex. A sandbox has no such file, so each part takes another form there.
import { join } from 'node:path';
import { exists } from '../../system/files';
import { asRow, at, keysAt, listAt, type Row, textAt, textsAt } from '../../system/json-rows';
import type { SetupCollector } from '../setup-collector';
import { readLayer } from './config-layers';
import type { HookSource } from './setup-hooks';

const APPLIED = ['rules', 'hooks', 'allow_managed_hooks_only', 'features', 'mcp_servers'];
const MANAGED_PREFERENCES = '/Library/Managed Preferences/com.openai.codex.plist';
const WORKSPACE_POLICY = 'cloud-config-bundle-cache.json';

export interface Requirements {
  /** Outranks all layers. */
  settings: Row;
  hooks: HookSource;
  allowsOwnHooks: boolean;
  allowsServer: (name: string, server: Row) => boolean;
  /** As the text of a rules file. */
  rules: string;
}

/** JSON's strings and lists are Starlark's too. */
function ruleLine(rule: unknown): string {
  const pattern = listAt(rule, 'pattern').map((word) => textAt(word, 'token') ?? textsAt(word, 'any_of'));
  const fields = { pattern, decision: textAt(rule, 'decision'), justification: textAt(rule, 'justification') };
  const given = Object.entries(fields).filter(([, value]) => value);
  return `prefix_rule(${given.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(', ')})\n`;
}

function isListed(servers: unknown, name: string, server: Row): boolean {
  const identity = asRow(at(servers, name, 'identity'));
  // An identity may also be a pattern. Then the name has to do.
  return !!identity && Object.entries(identity).every(([key, value]) => asRow(value) ?? server[key] === value);
}

export async function readRequirements(setup: SetupCollector, systemFolder: string): Promise<Requirements> {
  const { file, settings } = await readLayer(setup, 'managed', join(systemFolder, 'requirements.toml'));
  const leave = (name: string, reason: string): void =>
    setup.leave({ kind: 'setting', name }, reason, { isRule: true });
  for (const key of keysAt(settings).filter((each) => !APPLIED.includes(each)))
    leave(`${key} in ${file}`, 'Codex enforces it only on this computer');
  if (await exists(MANAGED_PREFERENCES)) leave('your organisation’s profile for Codex', 'it is a part of macOS');
  if (await exists(join(setup.place.home, WORKSPACE_POLICY)))
    leave('your ChatGPT workspace’s policy for Codex', 'it comes with your login, and logins never move');
  return {
    settings: settings.features ? { features: settings.features } : {},
    hooks: { names: [file], table: settings.hooks, isManaged: true },
    allowsOwnHooks: settings.allow_managed_hooks_only !== true,
    allowsServer: (name, server) => !settings.mcp_servers || isListed(settings.mcp_servers, name, server),
    rules: listAt(settings, 'rules', 'prefix_rules').map(ruleLine).join(''),
  };
}
