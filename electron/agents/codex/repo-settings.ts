import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parentsOf } from '../../../shared/model/repo-path';
import { readText } from '../../system/files';
import { asRow, at, keysAt, parseRow, type Row } from '../../system/json-rows';
import type { LaunchContext } from '../sandbox-agent';
import { isEmpty, mapTable, mergeTables, readToml } from './config-tables';
import { type KeyedHook, keyedHooksIn } from './hook-trust';

/** A sandbox has no keyring. Each session has its own placeholder key, so none is kept in the folder that they share. */
export const signInSettings = ({ login }: LaunchContext): Row =>
  login
    ? { forced_login_method: 'chatgpt', cli_auth_credentials_store: 'file' }
    : { forced_login_method: 'api', cli_auth_credentials_store: 'ephemeral' };

/** Codex reads a config in each folder from the repo's root down to the one that it works in. */
const configFolders = ({ layout, session }: LaunchContext): string[] =>
  Array.from(new Set(['', ...parentsOf(session.folder), session.folder]), (folder) =>
    join(layout.repo, folder, '.codex'),
  );

/** Codex itself reports a file that can't be read. */
const readConfigIn = async (folder: string): Promise<Row> => (await readToml(join(folder, 'config.toml'))) ?? {};

const readRepoConfigs = (launch: LaunchContext): Promise<Row[]> => Promise.all(configFolders(launch).map(readConfigIn));

/** The hooks that are written in the repo, by their keys. */
export async function repoHooks(launch: LaunchContext): Promise<Map<string, KeyedHook>> {
  const hooks = new Map<string, KeyedHook>();
  for (const folder of configFolders(launch)) {
    const files = {
      'hooks.json': parseRow((await readText(join(folder, 'hooks.json'))) ?? '{}'),
      'config.toml': await readConfigIn(folder),
    };
    for (const [name, settings] of Object.entries(files))
      for (const hook of keyedHooksIn(settings?.hooks)) hooks.set(join(folder, name) + hook.position, hook);
  }
  return hooks;
}

/** Settings that outrank the repo's where those make sense only on the laptop. */
export async function overridesFor(launch: LaunchContext): Promise<{ settings: Row; overridden: string[] }> {
  const configs = await readRepoConfigs(launch);
  const requiredIn = (config: Row): string[] =>
    keysAt(config, 'mcp_servers').filter((name) => at(config, 'mcp_servers', name, 'required') === true);
  const required = [...new Set(configs.flatMap(requiredIn))];
  const signIn = mapTable(signInSettings(launch), (value, name) =>
    configs.some((config) => (config[name] ?? value) !== value) ? value : undefined,
  );
  const servers = Object.fromEntries(required.map((name) => [name, { required: false }]));
  return {
    settings: { ...signIn, ...(!isEmpty(servers) && { mcp_servers: servers }) },
    overridden: [...Object.keys(signIn), ...required.map((name) => `mcp_servers.${name}.required`)],
  };
}

/** The values of `wanted` that `repo` would replace with others. */
function outranked(wanted: Row, repo: Row): Row {
  return mapTable(wanted, (value, key) => {
    const inner = asRow(value);
    const innerOfRepo = asRow(repo[key]);
    if (!inner || !innerOfRepo) return key in repo && !isDeepStrictEqual(value, repo[key]) ? value : undefined;
    const differences = outranked(inner, innerOfRepo);
    return isEmpty(differences) ? undefined : differences;
  });
}

/**
 * The repo's settings outrank the user's file. This is what has to outrank them in turn for `wanted` to hold: the
 * session's flags, paths that differ here, and the repo's servers that are not among those that run.
 */
export async function overridesToKeep(launch: LaunchContext, wanted: Row): Promise<Row> {
  const repo = mergeTables(...(await readRepoConfigs(launch)));
  // Each has a transport, for the case that Codex doesn't read the repo's settings.
  const off = mapTable(repo.mcp_servers, (server, name) => {
    if (at(wanted, 'mcp_servers', name)) return undefined;
    return { enabled: false, ...(at(server, 'url') ? { url: 'https://off.invalid' } : { command: 'false' }) };
  });
  return mergeTables(outranked(wanted, repo), isEmpty(off) ? {} : { mcp_servers: off });
}
