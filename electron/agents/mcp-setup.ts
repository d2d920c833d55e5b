// Which MCP servers can run in a sandbox, and in what form. Both agents describe one by command, args, cwd, env or url.
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import type { SetupItem } from '../../shared/model/agent-setup';
import { relativeInside } from '../system/files';
import { asRow, type Row, textAt, textsAt } from '../system/json-rows';
import { commandInSandbox, commandNeeds } from './command-needs';
import { withPathsHere } from './path-values';
import type { SetupCollector } from './setup-collector';
import { howToSend, type MissingSecret, secretsGap } from './setup-secrets';
import { whyUnreachable } from './url-reach';

export interface ServerOptions {
  /** The variables that the agent reads from its own environment for the server. `isVariable` if it only passes one on. */
  readsVariables?: readonly MissingSecret[];
  /** The user has signed in to it, as with OAuth. */
  usesLogin?: boolean;
}

/** The sandbox has its own values for these. */
const LAPTOP_VARIABLES = /^(?:PATH|HOME|TMPDIR|SHELL|NODE_PATH|NVM_\w+|SSH_AUTH_SOCK|(?:https?|all|no)_proxy)$/i;
const URL_WITH_PORT = /\b(?:https?:\/\/\S+|\w+:\/\/\S+:\d+\S*)/;

export const serverItem = (name: string): SetupItem => ({ kind: 'mcp-server', name });

/** A value such as "/a:/b" is a list, and no path. */
const isPath = (value: unknown): value is string =>
  typeof value === 'string' && isAbsolute(value) && !value.includes(':/');

const variablesOf = (server: Row): [string, unknown][] => Object.entries(asRow(server.env) ?? {});

/** A server that can't reach its database or API still starts, and the sandbox may run one of its own. */
function noteUnreachable(setup: SetupCollector, name: string, server: Row): void {
  for (const value of [...textsAt(server, 'args'), ...variablesOf(server).map(([, each]) => String(each))]) {
    const url = URL_WITH_PORT.exec(value)?.[0].replace(/^(?!https:)\w+/, 'http');
    const why = url === undefined ? undefined : whyUnreachable(url, setup.request.network);
    if (why) setup.leave(serverItem(`an address that ${name} uses`), why.reason, { fix: why.fix });
  }
}

async function carryProgram(setup: SetupCollector, item: SetupItem, server: Row): Promise<Row | undefined> {
  const { place } = setup;
  const variables = variablesOf(server).filter(([name]) => !LAPTOP_VARIABLES.test(name));
  // A file that a variable names is needed just as one that an argument names.
  const paths = variables.map(([, value]) => value).filter(isPath);
  const cwd = resolve(place.cwd, textAt(server, 'cwd') ?? '');
  const words = [textAt(server, 'command') ?? '', ...textsAt(server, 'args'), ...paths];
  const needs = await commandNeeds(words, { repo: place.repo, cwd, home: homedir() });
  if (!(await setup.sendNeeds(needs, item, false))) return undefined;
  const [command, ...args] = needs.command.slice(0, needs.command.length - paths.length);
  // Where no file is sent from its folder, the sandbox has no such folder to start it in.
  const hasFolder =
    relativeInside(place.repo, cwd) !== null || needs.files.some((path) => relativeInside(cwd, path) !== null);
  const { cwd: folder, ...rest } = server;
  return {
    ...rest,
    command,
    args,
    ...(folder !== undefined && hasFolder && { cwd }),
    ...(server.env !== undefined && { env: Object.fromEntries(variables) }),
  };
}

/**
 * Sends what a server needs, and returns it as the sandbox should have it. Undefined, with a gap, if it can't work there.
 * It goes without a secret variable that the user has not named, but not without a secret header, argument or URL.
 */
export async function carryServer(
  setup: SetupCollector,
  name: string,
  given: Row,
  { readsVariables = [], usesLogin = false }: ServerOptions = {},
): Promise<Row | undefined> {
  const item = serverItem(name);
  const unreachable = whyUnreachable(textAt(given, 'url') ?? '', setup.request.network);
  if (unreachable) return void setup.leave(item, unreachable.reason, { fix: unreachable.fix });
  if (usesLogin) return void setup.leave(item, 'you are signed in to it on this computer, and logins never move');

  const hidden = setup.secrets.hide(given, item);
  const unnamed = readsVariables.filter((variable) => !setup.request.namedVariables.includes(variable.name));
  const missing = [...new Map([...hidden.missing, ...unnamed].map((each) => [each.name, each])).values()];
  if (missing.some(({ isVariable }) => !isVariable)) return void setup.gaps.push(secretsGap(item, missing));

  const server = given.command === undefined ? hidden.value : await carryProgram(setup, item, hidden.value);
  if (!server) return undefined;
  for (const variable of missing) {
    const reason = `it stays here unless named, so the MCP server ${name} starts without it`;
    setup.leave({ kind: 'variable', name: variable.name }, reason, { fix: howToSend([variable.name]) });
  }
  noteUnreachable(setup, name, given);
  setup.carried.push(item);
  return server;
}

/** In the sandbox: a server from `carryServer`, with the sandbox's paths. */
export function serverInSandbox(server: Row, pathThere: (path: string) => string): Row {
  const program = textAt(server, 'command');
  if (program === undefined) return server;
  const [command, ...args] = commandInSandbox([program, ...textsAt(server, 'args')], pathThere);
  const env = asRow(server.env);
  return {
    ...server,
    command,
    args,
    ...(isPath(server.cwd) && { cwd: pathThere(server.cwd) }),
    ...(env && { env: withPathsHere(env, pathThere) }),
  };
}
