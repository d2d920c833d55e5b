import { join } from 'node:path';
import { parse } from 'smol-toml';
import { parentsOf } from '../../../shared/model/repo-path';
import { logDebug } from '../../system/debug-log';
import { readText } from '../../system/files';
import { at, keysAt, type Row } from '../../system/json-rows';
import type { LaunchContext } from '../sandbox-agent';

/** A sandbox signs in with a key, and has no keyring. */
const SIGN_IN = { forced_login_method: 'api', cli_auth_credentials_store: 'ephemeral' };

async function readRepoConfig(path: string): Promise<Row> {
  try {
    return parse((await readText(path)) ?? '');
  } catch {
    // Codex itself reports such a file. The parser's message is not logged, since it quotes lines that may hold a key.
    logDebug(`Could not read ${path}.`);
    return {};
  }
}

/** Codex reads a config in each folder from the repo's root down to the one that it works in. */
function readRepoConfigs({ layout, session }: LaunchContext): Promise<Row[]> {
  const folders = new Set(['', ...parentsOf(session.folder), session.folder]);
  return Promise.all(
    Array.from(folders, (folder) => readRepoConfig(join(layout.repo, folder, '.codex', 'config.toml'))),
  );
}

/** Flags that outrank the repo's settings where those make sense only on the laptop. */
export async function overridesFor(launch: LaunchContext): Promise<{ flags: string[]; overridden: string[] }> {
  const configs = await readRepoConfigs(launch);
  const requiredIn = (config: Row): string[] =>
    keysAt(config, 'mcp_servers').filter((name) => at(config, 'mcp_servers', name, 'required') === true);
  const required = [...new Set(configs.flatMap(requiredIn))];
  const signIn = Object.entries(SIGN_IN).filter(([name, value]) =>
    configs.some((config) => (config[name] ?? value) !== value),
  );
  // The servers are given as one table, since a dotted path can't name a server with a dot in its name.
  const servers = required.map((name) => `${JSON.stringify(name)}={required=false}`).join();
  const settings = [
    ...signIn.map(([name, value]) => `${name}="${value}"`),
    ...(servers ? [`mcp_servers={${servers}}`] : []),
  ];
  return {
    flags: settings.flatMap((setting) => ['-c', setting]),
    overridden: [...signIn.map(([name]) => name), ...required.map((name) => `mcp_servers.${name}.required`)],
  };
}
