import { spawn } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import * as z from 'zod';
import { HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import { logDebug, logIgnored } from '../system/debug-log';
import { readText, unlessMissing, writeJson } from '../system/files';
import { parseRow } from '../system/json-rows';
import { killChildTree } from '../system/processes';
import { findProgram, outputOf } from '../system/run';

export type Variables = Partial<Record<string, string>>;

/** Each names the folder of an installed tool. */
export const TOOL_HOME_VARIABLES = [
  ...['JAVA_HOME', 'MAVEN_HOME', 'M2_HOME', 'GRADLE_HOME', 'ANDROID_HOME', 'GOROOT', 'DOTNET_ROOT', 'FLUTTER_ROOT'],
  ...['PYENV_ROOT', 'RBENV_ROOT', 'NODENV_ROOT', 'ASDF_DIR', 'ASDF_DATA_DIR', 'VOLTA_HOME'],
];

/** A login shell's other variables may be secrets, and are not kept. */
const KEPT = new RegExp(
  `^(?:${TOOL_HOME_VARIABLES.join('|')}|PATH|RUSTUP_HOME|NVM_DIR|MISE_DATA_DIR|(?:https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|npm_config_registry)$`,
  'i',
);
const START_UP_FILES = [
  ...['/etc/profile', '/etc/profile.d', '/etc/environment', '.profile', '.bash_profile', '.bash_login', '.bashrc'],
  ...['.zshenv', '.zprofile', '.zshrc', '.config/fish/config.fish', '.config/fish/conf.d'],
  ...['.nvm/alias/default', '.config/mise/config.toml'],
];
const SHELL_MS = 4 * SECOND;
const MARK = 'lidhop-environment';
const MOST_OUTPUT = 1_000_000;

const cacheSchema = z.object({ stamp: z.string(), until: z.number(), variables: z.record(z.string(), z.string()) });

/**
 * The shell gets a session of its own, so that it finds no terminal to ask on. Its output is not read to the end, since
 * a daemon that a start-up file starts may hold it open.
 */
function askShell(shell: string, flags: string, env: NodeJS.ProcessEnv): Promise<Variables | undefined> {
  const script = `echo ${MARK}; /usr/bin/env -0; echo ${MARK}`;
  const child = spawn(shell, [flags, script], {
    cwd: env.HOME,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  return new Promise((resolve) => {
    const finish = (variables?: Variables): void => {
      clearTimeout(timer);
      child.stdout.destroy();
      child.unref();
      resolve(variables);
    };
    const timer = setTimeout(() => {
      killChildTree(child).catch(logIgnored('end the login shell'));
      finish();
    }, SHELL_MS);
    child.once('error', logIgnored(`start the login shell ${shell}`));
    child.once('close', () => finish());
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-MOST_OUTPUT);
      const listing = new RegExp(`${MARK}\n(.*)\0${MARK}\n`, 's').exec(output)?.[1];
      if (listing === undefined) return;
      const pairs = listing.split('\0').map((pair) => pair.split(/=(.*)/s, 2) as [string, string]);
      finish(Object.fromEntries(pairs));
    });
  });
}

/** mise's shims need its settings, which may hold secrets. The folders that they lead to don't. */
async function pathWithoutMiseShims(env: Variables): Promise<string> {
  const folders = (env.PATH ?? '').split(delimiter);
  const isShims = (folder: string): boolean =>
    /\/mise\/shims\/?$/.test(folder) || (!!env.MISE_DATA_DIR && folder === join(env.MISE_DATA_DIR, 'shims'));
  if (!folders.some(isShims)) return folders.join(delimiter);
  const mise = await findProgram('mise', [...folders, join(env.HOME ?? '', '.local/bin')]);
  const real = mise && (await outputOf(mise, ['bin-paths'], { cwd: env.HOME, env, timeoutMs: SHELL_MS }));
  return folders.flatMap((folder) => (isShims(folder) ? (real?.split('\n') ?? []) : folder)).join(delimiter);
}

async function readLoginShell(shell: string, env: NodeJS.ProcessEnv): Promise<Variables | undefined> {
  // nvm and others are set up for interactive shells only. But such a shell may hand over to tmux, and never answer.
  const all = (await askShell(shell, '-ilc', env)) ?? (await askShell(shell, '-lc', env));
  if (!all) return undefined;
  const kept = Object.entries(all).filter(([name]) => KEPT.test(name));
  return { ...Object.fromEntries(kept), PATH: await pathWithoutMiseShims(all) };
}

async function changeTimes(home: string): Promise<(number | undefined)[]> {
  const infos = START_UP_FILES.map((name) =>
    unlessMissing(stat(name.startsWith('/') ? name : join(home, name))).catch(logIgnored(`read the time of ${name}`)),
  );
  return (await Promise.all(infos)).map((info) => info?.ctimeMs);
}

/**
 * The PATH, tool folders and proxy settings of the host user's login shell, which an SSH command doesn't get. They are
 * read again when a start-up file changes, and after an hour. It never rejects. A proxy's address may hold a password.
 */
export async function loginEnvironment(hostFolder: string, env: NodeJS.ProcessEnv = process.env): Promise<Variables> {
  const { HOME = homedir(), SHELL = '/bin/sh', PATH, USER, LOGNAME, LANG } = env;
  const file = join(hostFolder, 'login-environment.v1.json');
  const stamp = JSON.stringify([SHELL, await changeTimes(HOME)]);
  const text = await readText(file).catch(logIgnored('read the login shell’s saved variables'));
  const saved = cacheSchema.safeParse(parseRow(text ?? '')).data;
  if (saved?.stamp === stamp && Date.now() < saved.until) return saved.variables;

  const read = await readLoginShell(SHELL, { HOME, SHELL, PATH, USER, LOGNAME, LANG, TERM: 'dumb' }).catch(
    logIgnored('read the login shell’s variables'),
  );
  if (!read) logDebug(`The login shell ${SHELL} did not list its variables.`);
  const variables = read ?? saved?.variables ?? {};
  await writeJson(file, { stamp, until: Date.now() + (read ? HOUR : 10 * MINUTE), variables }).catch(
    logIgnored('save the login shell’s variables'),
  );
  return variables;
}
