import { join } from 'node:path';
import { parse } from 'smol-toml';
import { AGENT_HOME_VARIABLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { makePrivateFolder, readText } from '../../system/files';
import { at } from '../../system/json-rows';
import { MCP_NAME, type McpServer } from '../definition';
import { withServer } from './daemon';

/** Codex starts a server with almost no environment. With these variables, Lidhop finds the SSH agent, the keychain and the agents' folders. */
const PASSED_VARIABLES = [
  'SSH_AUTH_SOCK',
  'DBUS_SESSION_BUS_ADDRESS',
  'XDG_RUNTIME_DIR',
  'LIDHOP_KEYCHAIN',
  ...AGENT_HOME_VARIABLES,
];
/** A handoff answers once the repo's set-up has run, which may take twenty minutes. */
const TOOL_TIMEOUT_SECONDS = 1800;

function entryOf({ command: [command, ...args], env }: McpServer): object {
  return {
    command,
    args,
    env,
    env_vars: PASSED_VARIABLES,
    startup_timeout_sec: 60,
    tool_timeout_sec: TOOL_TIMEOUT_SECONDS,
  };
}

/** Codex's own server edits config.toml, and keeps its comments and layout. */
export async function setCodexMcpServer(home: string, server: McpServer | null): Promise<void> {
  const path = join(home, 'config.toml');
  const text = (await readText(path)) ?? '';
  if (!server && !text.includes(MCP_NAME)) return;
  let config: unknown;
  try {
    config = parse(text);
  } catch {
    throw new LidhopError('bad_settings', `${path} is not valid TOML, so Lidhop left it alone.`);
  }
  if (!server && at(config, 'mcp_servers', MCP_NAME) === undefined) return;
  await makePrivateFolder(home);
  const edits = [{ keyPath: `mcp_servers.${MCP_NAME}`, value: server && entryOf(server), mergeStrategy: 'replace' }];
  const isDone = await withServer(home, async (call) => {
    await call('config/batchWrite', { edits, reloadUserConfig: true });
    return true;
  });
  if (isDone) return;
  throw new LidhopError(
    'agent_missing',
    `Codex is not on the PATH here, so it can’t change ${path}.`,
    `Delete the table [mcp_servers.${MCP_NAME}] from that file, and run the command again.`,
  );
}
