// Turns the set-up that setup.ts read on the laptop into the sandbox's settings and files.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { stringify } from 'smol-toml';
import { exists, relativeInside, writeJson, writePrivateFile } from '../../system/files';
import { asRow, at, keysAt, listAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { commandInSandbox } from '../command-needs';
import { serverInSandbox } from '../mcp-setup';
import { withPathsHere } from '../path-values';
import type { LaunchContext } from '../sandbox-agent';
import { secretPartsIn } from '../secret-values';
import { restoreSecrets } from '../setup-secrets';
import { type CarriedSetup, carriedSetupOf } from './carried-setup';
import { mapTable, withPaths } from './config-tables';
import { sandboxVariablesIn } from './sandbox-variables';

/** Marks a project's root above the repo, in place of the user's own marker, which may be anything. */
const ROOT_MARKER = '.lidhop-project-root';

function serversHere({ env, pathInSandbox }: LaunchContext, servers: unknown): Row {
  return mapTable(servers, (given) => {
    const server = serverInSandbox(asRow(given) ?? {}, pathInSandbox);
    if (server.command === undefined) return server;
    return {
      ...server,
      env_vars: [...new Set([...listAt(server, 'env_vars'), ...Object.keys(sandboxVariablesIn(env))])],
    };
  });
}

/** However little the user lets commands inherit, they need the sandbox's tools, proxy and registries. */
function policyHere({ env, pathInSandbox }: LaunchContext, policy: Row): Row {
  const own = withPathsHere(asRow(policy.set) ?? {}, pathInSandbox);
  // These values may end up on Codex's command line.
  const needed = mapTable(sandboxVariablesIn(env), (value) =>
    secretPartsIn(String(value), false).length > 0 ? undefined : value,
  );
  const names = Object.keys(needed);
  const filters = asRow(policy.filters);
  return {
    ...policy,
    set: { ...needed, ...own },
    ...(textsAt(policy, 'include_only').length > 0 && { include_only: [...textsAt(policy, 'include_only'), ...names] }),
    // Codex refuses two filters that differ only in case.
    ...(Object.values(filters ?? {}).includes('include') && {
      filters: Object.fromEntries([
        ...names.map((name) => [name.toUpperCase(), 'include']),
        ...Object.entries(filters ?? {}).map(([name, action]) => [name.toUpperCase(), action]),
      ]) as Row,
    }),
  };
}

/** Codex finds the skills of ~/.agents in the sandbox's home, and not at the laptop's path. */
function skillsHere({ layout, pathInSandbox }: LaunchContext, { laptopHome }: CarriedSetup, skills: Row): Row {
  const config = listAt(skills, 'config').map((entry) => {
    const inner = relativeInside(pathInSandbox(join(laptopHome, '.agents')), textAt(entry, 'path') ?? '/');
    return inner === null ? entry : { ...asRow(entry), path: join(layout.home, '.agents', inner) };
  });
  return { ...skills, config };
}

/** Codex finds a role in its `agents` folder by itself. One that the settings name must not be found a second time. */
function roleFile({ home }: LaunchContext, { settings }: CarriedSetup, path: string): string {
  const isNamed = keysAt(settings, 'agents').some((name) => at(settings, 'agents', name, 'config_file') === path);
  const unique = createHash('sha256').update(path).digest('hex').slice(0, 8);
  return isNamed ? join(home, 'lidhop', `role-${unique}.toml`) : join(home, 'agents', basename(path));
}

/** With the sandbox's paths and variables. Secrets are still placeholders. */
export function settingsHere(launch: LaunchContext, setup: CarriedSetup, given = setup.settings): Row {
  const mapped = withPaths(given, (path) =>
    path in setup.roles ? roleFile(launch, setup, path) : launch.pathInSandbox(path),
  );
  const changes: Record<string, (value: unknown) => unknown> = {
    mcp_servers: (servers) => serversHere(launch, servers),
    shell_environment_policy: (policy) => policyHere(launch, asRow(policy) ?? {}),
    skills: (skills) => skillsHere(launch, setup, asRow(skills) ?? {}),
    notify: (words) => commandInSandbox(textsAt(words), launch.pathInSandbox),
    project_root_markers: (markers) => (setup.projectRoot ? [ROOT_MARKER] : markers),
  };
  return mapTable(mapped, (value, key) => (Object.hasOwn(changes, key) ? changes[key]?.(value) : value));
}

export async function writeSetupFiles(launch: LaunchContext, setup: CarriedSetup): Promise<void> {
  const { home, secrets, pathInSandbox } = launch;
  for (const [path, role] of Object.entries(setup.roles))
    await writePrivateFile(
      roleFile(launch, setup, path),
      stringify(restoreSecrets(settingsHere(launch, setup, role), secrets)),
    );
  for (const { root, manifest, servers } of setup.plugins) {
    await writeJson(join(pathInSandbox(root), '.codex-plugin', 'plugin.json'), manifest);
    const mcpServers = restoreSecrets(serversHere(launch, servers), secrets);
    await writeJson(join(pathInSandbox(root), '.mcp.json'), { mcpServers });
  }
  if (setup.rules) await writePrivateFile(join(home, 'rules', 'system-requirements.rules'), setup.rules);
  if (setup.projectRoot) await mkdir(join(pathInSandbox(setup.projectRoot), ROOT_MARKER), { recursive: true });
}

/** The other folders that the session may write in, of those that have travelled. */
export async function extraFoldersHere({ session, pathInSandbox }: LaunchContext): Promise<string[]> {
  const folders = (carriedSetupOf(session)?.extraFolders ?? []).map((folder) => pathInSandbox(folder));
  const found = await Promise.all(folders.map(exists));
  return folders.filter((_, index) => found[index]);
}
