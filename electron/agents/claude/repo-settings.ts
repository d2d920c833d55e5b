import { delimiter, join } from 'node:path';
import { parse } from 'jsonc-parser';
import { logIgnored } from '../../system/debug-log';
import { exists } from '../../system/files';
import { asRow, at, type Row } from '../../system/json-rows';
import { readJsonText } from '../../system/json-text';
import type { LaunchContext } from '../sandbox-agent';

// A repo's settings outrank the agent's own environment. Some of them make sense only on the laptop.

/** These variables would lead the agent around the warden's model proxy. Claude Code is told to ignore them. */
const PROVIDER_VARIABLE =
  /^(?:ANTHROPIC_(?:\w*BASE_URL|API_KEY|AUTH_TOKEN|CUSTOM_HEADERS)|CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY))$/;
/** Claude Code then ignores these too, though they only choose a model, so they are passed in its environment. */
export const MODEL_VARIABLE = /^(?:ANTHROPIC_(?:\w+_)?MODEL|CLAUDE_CODE_SUBAGENT_MODEL)$/;
export const PROXY_VARIABLE = /^(?:https?|all|no)_proxy$/i;
/** Variables that name a path, each with its value for when the sandbox lacks the path that the repo gives. */
const PATH_VARIABLES = {
  HOME: '/tmp',
  TMPDIR: '/tmp',
  CLAUDE_CODE_TMPDIR: '/tmp',
  SHELL: '/bin/bash',
  CLAUDE_CODE_SHELL: '/bin/bash',
};

/** The repo's shared settings, then its local ones. Claude Code skips a file that it can't read. */
export function readRepoSettings(cwd: string): Promise<Row[]> {
  const read = async (name: string): Promise<Row> =>
    asRow(parse((await readJsonText(join(cwd, '.claude', name)).catch(logIgnored(`read .claude/${name}`))) ?? '')) ??
    {};
  return Promise.all(['settings.json', 'settings.local.json'].map(read));
}

function variablesIn(files: Row[]): Record<string, string> {
  const pairs = files.flatMap((file) => Object.entries(asRow(file.env) ?? {}));
  return Object.fromEntries(pairs.map(([name, value]) => [name, String(value)]));
}

export interface SettingsOverrides {
  /** For `--settings`, which outranks the repo's. */
  settings: Row;
  env: Record<string, string>;
  overridden: string[];
}

/** `files` are the settings, the weakest first. `own` is what Lidhop sets for the agent, and they may not change. */
export async function overridesFor(
  { spec, env }: LaunchContext,
  files: Row[],
  own: Record<string, string>,
): Promise<SettingsOverrides> {
  const given = variablesIn(files);
  const isIsolated = spec.isolation !== 'none';
  const pinned: Record<string, string> = {};
  for (const name of Object.keys(given)) {
    if (Object.hasOwn(own, name) || (isIsolated && PROXY_VARIABLE.test(name)))
      pinned[name] = own[name] ?? env[name] ?? '';
  }
  for (const [name, usual] of Object.entries(PATH_VARIABLES))
    if (given[name] !== undefined && !(await exists(given[name]))) pinned[name] = env[name] ?? usual;
  const hasOwnSandbox = isIsolated && files.some((file) => at(file, 'sandbox', 'enabled') === true);
  const names = Object.keys(given).filter(
    (name) => PROVIDER_VARIABLE.test(name) || (pinned[name] ?? given[name]) !== given[name],
  );
  return {
    settings: {
      env: { ...pinned, ...(given.PATH !== undefined && { PATH: [given.PATH, env.PATH].join(delimiter) }) },
      // WebFetch's check of each address goes to api.anthropic.com, which an allowlist need not name.
      ...(spec.network.mode !== 'open' && { skipWebFetchPreflight: true }),
      ...(hasOwnSandbox && { sandbox: { enabled: false } }),
    },
    env: Object.fromEntries(Object.entries(given).filter(([name]) => MODEL_VARIABLE.test(name))),
    overridden: [
      ...names.map((name) => `env.${name}`),
      ...(files.some((file) => file.apiKeyHelper) ? ['apiKeyHelper'] : []),
      ...(hasOwnSandbox ? ['sandbox.enabled'] : []),
    ],
  };
}
