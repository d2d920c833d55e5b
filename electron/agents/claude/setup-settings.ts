// Which settings and variables come along: all but those named here.
import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import type { SetupItem } from '../../../shared/model/agent-setup';
import { logIgnored } from '../../system/debug-log';
import { expandHome, relativeInside, unlessMissing } from '../../system/files';
import { asRow, at, keysAt, pick, type Row, textAt, textsAt } from '../../system/json-rows';
import { commandNeeds } from '../command-needs';
import { isInstalled } from '../program-files';
import type { SetupCollector } from '../setup-collector';
import { secretsGap } from '../setup-secrets';
import type { CarriedSetup } from './carried-setup';
import { isPlatformVariable, platformIn } from './platform';
import { MODEL_VARIABLE, PROXY_VARIABLE } from './repo-settings';
import { type Layer, managedSettings, mergeSettings, type SetupSources } from './setting-layers';

/** The other parts of the set-up have their effect. */
const APPLIED_ELSEWHERE =
  /^(?:\$schema|hooks|claudeMd|enabledPlugins|pluginConfigs|\w+Marketplaces|\w+Mcp(?:json)?Servers(?:Only)?)$/;
const LOGIN_SETTING = /^(?:\w*(?:Key|Auth|Headers)Helper|\w+AuthRefresh|\w+CredentialExport|forceLogin\w+)$/;
const ADMINISTRATORS_ONLY =
  /^(?:allowManaged\w+Only|strictPluginOnlyCustomization|policyHelpers?|forceRemoteSettingsRefresh)$/;
const OTHER_PROVIDER = /^(?:ANTHROPIC_\w*BASE_URL|CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_AWS))$/;
const LOGIN_VARIABLE =
  /^(?:ANTHROPIC_(?!BETAS$)\w+|AWS_BEARER_TOKEN_BEDROCK|CLAUDE_CODE_(?:OAUTH_\w+|API_KEY_\w+|CLIENT_(?:CERT|KEY)\w*|SKIP_\w+_AUTH))$/;
const NO_LOGIN = 'logins and model providers never move, and Lidhop sets up the sandbox’s own';
const ON_EVERY_SYSTEM = /^\/(?:tmp\/?$|(?:usr\/bin|bin|dev)\/)/;
const RULE_KINDS = ['allow', 'ask', 'deny'] as const;

/** What `permissions` holds for the rules, the extra folders and the session's mode. */
const PERMISSIONS_ELSEWHERE = [...RULE_KINDS, 'additionalDirectories', 'defaultMode', 'disableBypassPermissionsMode'];

/** Whether a variable that holds a path on this computer can be true in a sandbox. A file that it names is sent. */
async function carryPathIn(setup: SetupCollector, path: string, item: SetupItem): Promise<boolean> {
  const isOutside = isAbsolute(path) && relativeInside(setup.place.repo, path) === null && !ON_EVERY_SYSTEM.test(path);
  const info = isOutside ? await unlessMissing(stat(path)).catch(logIgnored(`read ${path}`)) : undefined;
  if (!info) return true;
  const { files } = await commandNeeds(['cat', path], { ...setup.place, home: homedir() });
  if (info.isFile() && files.includes(path)) return setup.send(path, item);
  const what = info.isFile() && !isInstalled(path) ? 'may hold a secret' : 'is on this computer only';
  setup.leave(item, `it names ${path}, which ${what}`);
  return false;
}

const usesPlatform = (settings: Row): boolean => platformIn(asRow(settings.env)) !== undefined;

async function carryVariables({ setup, settings }: SetupSources, table: unknown): Promise<Row> {
  // Another provider has other names for its models. A session on a platform goes on there.
  const hasOtherProvider = !usesPlatform(settings) && keysAt(settings, 'env').some((name) => OTHER_PROVIDER.test(name));
  const carried: Row = {};
  for (const [name, given] of Object.entries(asRow(table) ?? {})) {
    if (isPlatformVariable(name)) continue;
    const item: SetupItem = { kind: 'variable', name };
    const isLogin = MODEL_VARIABLE.test(name)
      ? hasOtherProvider
      : LOGIN_VARIABLE.test(name) || OTHER_PROVIDER.test(name);
    if (isLogin || PROXY_VARIABLE.test(name)) {
      setup.leave(item, isLogin ? NO_LOGIN : 'a sandbox has its own way to the network');
      continue;
    }
    if (name === 'PATH') {
      setup.leave(item, 'its folders would come before the tools that the sandbox installs for the repo');
      continue;
    }
    const { value, missing } = setup.secrets.hide({ env: { [name]: String(given) } }, item);
    if (missing.length > 0) setup.gaps.push(secretsGap(item, missing));
    else if (await carryPathIn(setup, String(given), item)) {
      Object.assign(carried, value.env);
      setup.carried.push(item);
    }
  }
  return carried;
}

/** Undefined if the setting stays behind. */
async function carrySetting(sources: SetupSources, key: string, given: unknown): Promise<unknown> {
  const { setup } = sources;
  const item: SetupItem = { kind: 'setting', name: key };
  if (key === 'env') return carryVariables(sources, given);
  if (key === 'permissions') {
    const others = keysAt(given).filter((name) => !PERMISSIONS_ELSEWHERE.includes(name));
    return others.length > 0 ? pick(asRow(given), others) : undefined;
  }
  if (APPLIED_ELSEWHERE.test(key) || ADMINISTRATORS_ONLY.test(key) || key === 'sandbox') return undefined;
  if (key === 'modelOverrides' ? !usesPlatform(sources.settings) : LOGIN_SETTING.test(key))
    return void setup.leave(item, NO_LOGIN);
  const { value, missing } = setup.secrets.hide({ [key]: given }, item);
  if (missing.length > 0) return void setup.gaps.push(secretsGap(item, missing));
  let carried = value[key];
  // As with statusLine and fileSuggestion.
  const command = textAt(carried, 'command');
  if (command !== undefined) {
    const needs = await commandNeeds(command, { ...setup.place, home: homedir() });
    if (!(await setup.sendNeeds(needs, item, false))) return undefined;
    carried = { ...asRow(carried), command: needs.command };
  }
  if (key === 'autoMemoryDirectory' && !(await setup.send(expandHome(String(given)), item))) return undefined;
  setup.carried.push(item);
  return carried;
}

async function carryLayers(sources: SetupSources, layers: Layer[]): Promise<Row> {
  const carried: [string, unknown][] = [];
  for (const [key, value] of Object.entries(mergeSettings(...layers.map(({ settings }) => settings))))
    carried.push([key, await carrySetting(sources, key, value)]);
  return Object.fromEntries(carried.filter(([, value]) => value !== undefined));
}

/** `/path` begins at its settings file and `~/path` at the home, and both are elsewhere in a sandbox. `//path` is absolute. */
const withAbsolutePath = (rule: string, base: string): string =>
  rule.replace(
    /^(Read|Edit|Write)\((~?)\/(?!\/)/,
    (_all, tool: string, tilde: string) => `${tool}(/${join(tilde ? homedir() : base, '/')}`,
  );

function carryRules({ setup }: SetupSources, layers: Layer[]): CarriedSetup['rules'] {
  const rules: CarriedSetup['rules'] = { allow: [], ask: [], deny: [] };
  for (const { settings, base } of layers)
    for (const kind of RULE_KINDS)
      rules[kind].push(...textsAt(settings, 'permissions', kind).map((rule) => withAbsolutePath(rule, base)));
  // An allowed command is stored as it was run, with any key that it had in it.
  const hasNoSecret = (rule: string): boolean =>
    setup.secrets.hide(rule, { kind: 'setting', name: 'permissions' }).value === rule;
  return { ...rules, allow: rules.allow.filter(hasNoSecret) };
}

function nameLostRules(sources: SetupSources, carried: Row): void {
  const leave = (name: string, reason: string): void =>
    sources.setup.leave({ kind: 'setting', name }, reason, { isRule: true });
  if (at(carried, 'sandbox', 'enabled') === true)
    leave('sandbox', 'Claude Code’s own limits on files and the network don’t run inside Lidhop’s sandbox');
  if (at(carried, 'permissions', 'disableBypassPermissionsMode') === 'disable')
    leave('permissions.disableBypassPermissionsMode', 'an isolated sandbox skips approvals');
  for (const [key, value] of Object.entries(managedSettings(sources)))
    if (ADMINISTRATORS_ONLY.test(key) && value)
      leave(key, 'only an administrator’s file can set it, and a sandbox has none');
}

export async function carrySettings(
  sources: SetupSources,
): Promise<Pick<CarriedSetup, 'settings' | 'overrides' | 'rules'>> {
  const layers = sources.layers.filter(({ isInRepo }) => !isInRepo);
  const isOfUser = ({ scope }: Layer): boolean => scope === 'user';
  nameLostRules(sources, mergeSettings(...layers.map(({ settings }) => settings)));
  return {
    settings: await carryLayers(sources, layers.filter(isOfUser)),
    overrides: await carryLayers(
      sources,
      layers.filter((layer) => !isOfUser(layer)),
    ),
    rules: carryRules(sources, sources.layers),
  };
}
