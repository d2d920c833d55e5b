// Finds the MCP servers that Codex starts on the laptop, and sends those.
import { join } from 'node:path';
import { readText } from '../../system/files';
import { asRow, at, keysAt, listAt, parseRow, type Row, textAt } from '../../system/json-rows';
import { MCP_NAME } from '../definition';
import { carryServer, serverItem } from '../mcp-setup';
import type { SetupCollector } from '../setup-collector';
import type { MissingSecret } from '../setup-secrets';
import { without } from './config-tables';
import { isSandboxVariable } from './sandbox-variables';

const LOGIN_KEYS = ['auth', 'oauth', 'oauth_resource', 'scopes'];

/** Only the servers' names are read. Codex keeps this file where it has no keychain, which Lidhop does not look into. */
async function signedInServers(home: string): Promise<unknown[]> {
  const logins = parseRow((await readText(join(home, '.credentials.json'))) ?? '{}') ?? {};
  return Object.values(logins).map((login) => at(login, 'server_name'));
}

function variablesReadFor(server: Row): MissingSecret[] {
  const passed = listAt(server, 'env_vars').flatMap((entry) => textAt(entry) ?? textAt(entry, 'name') ?? []);
  const inHeaders = keysAt(server, 'env_http_headers').map((header) => textAt(server, 'env_http_headers', header));
  return [
    ...passed.filter((name) => !isSandboxVariable(name)).map((name) => ({ name, isVariable: true })),
    ...[textAt(server, 'bearer_token_env_var'), ...inHeaders].flatMap((name) =>
      name ? [{ name, isVariable: false }] : [],
    ),
  ];
}

/** Of a table of servers by name, those that will run in the sandbox. `isAllowed` is the administrator's say. */
export async function carryServers(
  setup: SetupCollector,
  servers: unknown,
  isAllowed: (name: string, server: Row) => boolean,
): Promise<Row> {
  const signedIn = keysAt(servers).length > 0 ? await signedInServers(setup.place.home) : [];
  const carried = new Map<string, Row>();
  for (const name of keysAt(servers)) {
    const server = asRow(at(servers, name));
    if (!server || name === MCP_NAME || server.enabled === false || !isAllowed(name, server)) continue;
    if (server.command === undefined && server.url === undefined) continue;
    if (server.http_headers_helper !== undefined) {
      setup.leave(serverItem(name), 'a program on this computer signs in to it, and logins never move');
      continue;
    }
    const readsVariables = variablesReadFor(server);
    const hasToken = server.bearer_token_env_var !== undefined || /"authorization":/i.test(JSON.stringify(server));
    const usesLogin = !hasToken && (signedIn.includes(name) || LOGIN_KEYS.some((key) => key in server));
    // A required server that fails would keep the session from opening.
    const sent = await carryServer(setup, name, without(server, ['required']), { readsVariables, usesLogin });
    if (sent) carried.set(name, sent);
  }
  return Object.fromEntries(carried);
}
