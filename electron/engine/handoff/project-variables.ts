// The variables that a project uses, and that have a value only on the laptop. Only their names leave this file.
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { MEGABYTE, SECOND } from '../../../shared/text/quantities';
import type { MissingVariable } from '../../../shared/view/handoff-views';
import { gitEnvironment, SAFE_CONFIG } from '../../checkpoint/git/command';
import { mapLimited } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import { stream } from '../../system/run';

/** In a very large repo the search is cut off, and what it has found by then is used. */
const SEARCH_MS = 2 * SECOND;
const MOST_MATCHES = 20_000;
const MOST_ENV_FILES = 50;

const NAME = '[A-Z][A-Z0-9_]+';
const READERS =
  'process\\.env|import\\.meta\\.env|Bun\\.env|Deno\\.env\\.get|environ(\\.get)?|[gG]etenv|LookupEnv|ENV(\\.fetch)?|env::var(_os)?|get_env|GetEnvironmentVariable|env';
const CODE_FILES = 'js jsx mjs cjs ts tsx mts cts vue svelte py rb go rs java kt php cs ex exs prisma'.split(' ');
const SEARCHES = [
  { pattern: `(${READERS})(\\.|[[(]["'])${NAME}`, files: CODE_FILES.map((ending) => `*.${ending}`) },
  { pattern: `\\$\\{?${NAME}|^ *- ${NAME}.?$`, files: ['*compose*.yml', '*compose*.yaml'] },
  { pattern: `\\$\\{${NAME}`, files: ['*.npmrc', '*.yarnrc.yml', '*application*.properties', '*application*.yml'] },
  { pattern: `^[^A-Z#]{0,10}${NAME} *=`, files: ['*.env*.example', '*.env*.sample', '*.env*.template'] },
];
const NOT_THE_PROJECT = ['node_modules', '.venv', 'venv', 'vendor'].map((name) => `:(exclude,glob)**/${name}/**`);

/** These describe a machine or a terminal, and the sandbox has its own. */
const OF_THE_MACHINE =
  /^(?:HOME|PATH|PWD|OLDPWD|USER|USERNAME|LOGNAME|UID|GID|SHELL|SHLVL|HOSTNAME|LANG|LANGUAGE|TZ|TMP|TEMP|TMPDIR|DISPLAY|EDITOR|VISUAL|PAGER|BROWSER|COLUMNS|LINES|COLORTERM|NO_COLOR|FORCE_COLOR|VIRTUAL_ENV|GOPATH|GOROOT|APPDATA|USERPROFILE|\w+_HOME|\w+_PROXY|(?:TERM|TMUX|LC_|XDG_|SSH_|NVM_|CONDA_|HOMEBREW_|LIDHOP_|CLAUDE|CODEX_)\w*)$/;

/** The names that the project's code, compose files and .env templates read. git skips what is ignored. */
export async function variablesUsedIn(root: string): Promise<Set<string>> {
  const names = new Set<string>();
  const env = gitEnvironment({ cwd: root, env: { GIT_LITERAL_PATHSPECS: '0' } });
  const config = SAFE_CONFIG.flatMap((setting) => ['-c', setting]);
  // With --no-index this also works in a plain folder, and in nested repos.
  const grep = [
    ...config,
    'grep',
    '--no-index',
    '--exclude-standard',
    '--no-color',
    '--no-column',
    '--no-line-number',
    '-IhoE',
  ];
  const search = async ({ pattern, files }: (typeof SEARCHES)[number]): Promise<void> => {
    const args = [...grep, '-e', pattern, '--', ...files, ...NOT_THE_PROJECT];
    let matches = 0;
    for await (const line of split(stream('git', args, { cwd: root, env, timeoutMs: SEARCH_MS }), NEWLINE, 200)) {
      const name = line.toString().match(new RegExp(NAME, 'g'))?.at(-1);
      if (name) names.add(name);
      matches++;
      if (matches === MOST_MATCHES) return;
    }
  };
  await Promise.all(SEARCHES.map(search)).catch(logIgnored(`search ${root} for variables`));
  return names;
}

async function namesIn(root: string, files: readonly string[]): Promise<MissingVariable[]> {
  const read = async (file: string): Promise<MissingVariable[]> => {
    const info = await stat(join(root, file));
    // A password manager may serve a .env file through a pipe, and ask the user at each reading.
    const text = info.isFile() && info.size <= MEGABYTE ? await readText(join(root, file)) : undefined;
    return Object.entries(parse(text ?? '')).flatMap(([name, value]) =>
      // A line of an unquoted key can look like a name, and its padding like an empty value.
      /^[A-Z_][A-Z0-9_]*$/.test(name) && /[^=]/.test(value) ? { name, file } : [],
    );
  };
  const envFiles = files.filter((path) => !path.endsWith('/') && isEnvFile(path)).slice(0, MOST_ENV_FILES);
  const lists = await mapLimited(envFiles, (file) => read(file).catch(logIgnored(`read the names in ${file}`)));
  return lists.flatMap((list) => list ?? []);
}

export interface VariableSources {
  root: string;
  used: ReadonlySet<string>;
  /** The variables that go to the sandbox, or that the preview names elsewhere. */
  covered: readonly string[];
  /** The checkpoint's files. One that is also among `stayingFiles` travels as it was committed. */
  files: Iterable<string>;
  stayingFiles: readonly string[];
}

export async function missingVariablesOf(sources: VariableSources): Promise<MissingVariable[]> {
  const { root, used, covered, files, stayingFiles } = sources;
  const movingFiles = [...files].filter((path) => isEnvFile(path) && !stayingFiles.includes(path));
  const [moving, staying] = await Promise.all([namesIn(root, movingFiles), namesIn(root, stayingFiles)]);
  const inEnvironment = [...used].flatMap((name) =>
    process.env[name] && !OF_THE_MACHINE.test(name) ? { name, file: null } : [],
  );
  const missing = new Map([...inEnvironment, ...staying].map((variable) => [variable.name, variable]));
  for (const name of [...covered, ...moving.map((variable) => variable.name)]) missing.delete(name);
  return [...missing.values()].sort((a, b) => a.name.localeCompare(b.name));
}
