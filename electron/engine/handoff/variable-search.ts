// Finds the names of the variables that a project's code, compose files and .env templates read.
import { MEGABYTE, SECOND } from '../../../shared/text/quantities';
import { gitEnvironment, SAFE_CONFIG } from '../../checkpoint/git/command';
import { NEWLINE, split } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { stream } from '../../system/run';

/** In a very large repo the search is cut off, and what it has found by then is used. */
const SEARCH_MS = 5 * SECOND;
const MOST_BYTES = 8 * MEGABYTE;
const LONGEST_LINE = 1000;

const CODE = 'js jsx mjs cjs ts tsx mts cts vue svelte py rb go rs java kt php cs ex exs prisma'.split(' ');
const NOT_THE_PROJECT = ['node_modules', '.venv', 'venv', 'vendor'].map((name) => `:(exclude,glob)**/${name}/**`);

/** git picks the lines that have one of the `words`, which is several times faster than matching the `pattern`. */
const SEARCHES = [
  {
    files: CODE.map((ending) => `*.${ending}`),
    words: ['env', 'Env', 'ENV'],
    pattern:
      /(?:env|Env|ENV|environ|EnvironmentVariable)(?:\.get|\.fetch|::var|::var_os)?(?:\.|[[(]\s*["'])([A-Z][A-Z\d_]+)\b/g,
  },
  {
    files: [
      '*compose*.yml',
      '*compose*.yaml',
      '*.npmrc',
      '*.yarnrc.yml',
      '*application*.properties',
      '*application*.yml',
    ],
    words: ['$', '- '],
    pattern: /(?:\$\{?|^\s*- (?=\w+\s*$))([A-Z][A-Z\d_]+)\b/g,
  },
  {
    files: ['*.env*.example', '*.env*.sample', '*.env*.template'],
    words: ['='],
    pattern: /^\s*(?:export\s+)?([A-Z][A-Z\d_]+)\s*=/g,
  },
];

/** Ignored files are skipped. */
export async function variablesUsedIn(root: string): Promise<string[]> {
  const names = new Set<string>();
  const env = gitEnvironment({ cwd: root, env: { GIT_LITERAL_PATHSPECS: '0' } });
  const config = SAFE_CONFIG.flatMap((setting) => ['-c', setting]);
  // With --no-index this also works in a plain folder, and in nested repos.
  const grep = ['grep', '--no-index', '--exclude-standard', '--no-color', '--no-column', '--no-line-number', '-IhF'];
  const search = async ({ files, words, pattern }: (typeof SEARCHES)[number]): Promise<void> => {
    const args = [...config, ...grep, ...words.flatMap((word) => ['-e', word]), '--', ...files, ...NOT_THE_PROJECT];
    const output = stream('git', args, { cwd: root, env, timeoutMs: SEARCH_MS });
    let bytes = 0;
    for await (const line of split(output, NEWLINE, LONGEST_LINE)) {
      for (const [, name = ''] of line.toString().matchAll(pattern)) names.add(name);
      bytes += line.length;
      if (bytes > MOST_BYTES) return;
    }
  };
  await Promise.all(SEARCHES.map(search)).catch(logIgnored(`search ${root} for variables`));
  return [...names].sort();
}
