// What is particular to Claude Code about carrying an MCP server: its references to variables, and its logins.
import { homedir } from 'node:os';
import { asRow, pick, type Row } from '../../system/json-rows';
import { carryServer, serverItem } from '../mcp-setup';
import type { SetupCollector } from '../setup-collector';
import { withTexts } from './enabled-servers';

/** `${NAME}` or `${NAME:-default}`, which Claude Code fills in from its environment. */
const REFERENCE = /\$\{([\w.]+)(?::-([^}]*))?\}/g;
const IN_EVERY_SANDBOX = ['PATH', 'USER', 'LOGNAME', 'SHELL', 'TMPDIR', 'LANG'];
const PLUGIN_FOLDERS = ['CLAUDE_PLUGIN_ROOT', 'CLAUDE_PLUGIN_DATA'];

const referencesIn = (value: unknown): string[] =>
  Array.from(JSON.stringify(value).matchAll(REFERENCE), ([, name = '']) => name);

/** Fills in the paths and the defaults, so that the files that a server names can be found. */
function withKnownValues(setup: SetupCollector, server: Row, variables: readonly string[]): Row {
  const { cwd, home } = setup.place;
  const known: Partial<Record<string, string>> = {
    HOME: homedir(),
    PWD: cwd,
    CLAUDE_PROJECT_DIR: cwd,
    CLAUDE_CONFIG_DIR: home,
  };
  return withTexts(server, (text) =>
    text.replace(
      REFERENCE,
      (all, name: string, usual?: string) => known[name] ?? (variables.includes(name) ? all : (usual ?? all)),
    ),
  );
}

/** Undefined, with a gap, if it can't work there. `variables` are those that the agent will have. */
export async function carryClaudeServer(
  setup: SetupCollector,
  name: string,
  given: Row,
  variables: readonly string[],
): Promise<Row | undefined> {
  const item = serverItem(name);
  const { env, ...server } = withKnownValues(setup, given, variables);
  const table = asRow(env) ?? {};
  const absentIn = (value: unknown): string[] =>
    referencesIn(value).filter((each) => ![...variables, ...IN_EVERY_SANDBOX].includes(each));
  if (!('url' in server) && !('command' in server))
    return void setup.leave(item, 'it runs inside another program on this computer');
  if (absentIn([server, table]).some((variable) => variable.startsWith('user_config.')))
    return void setup.leave(item, 'it needs an option that Claude Code keeps with your logins, which never move');

  const usable = Object.keys(table).filter((key) => !PLUGIN_FOLDERS.includes(key) && absentIn(table[key]).length === 0);
  const carried = await carryServer(
    setup,
    name,
    { ...server, ...(env !== undefined && { env: pick(table, usable) }) },
    {
      usesLogin: 'oauth' in server || 'headersHelper' in server,
      readsVariables: [
        ...absentIn(table).map((variable) => ({ name: variable, isVariable: true })),
        ...absentIn(server).map((variable) => ({ name: variable, isVariable: false })),
      ],
    },
  );
  // Whether there is a login is recorded in the keychain, which Lidhop doesn't read.
  if (carried && 'url' in server && !('headers' in server))
    setup.leave(serverItem(`any login to ${name}`), 'a login made with /mcp never moves', {
      fix: 'If the server needs one, give it a token in a header, and name that with --env.',
    });
  return carried?.env === undefined
    ? carried
    : { ...carried, env: { ...asRow(carried.env), ...pick(table, PLUGIN_FOLDERS) } };
}
