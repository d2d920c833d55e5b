import { LidhopError } from '../../../shared/model/errors';
import { collect } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { keepHeapSmall } from '../../system/heap';
import { type Exit, run, type RunOptions, stream } from '../../system/run';
import { decodePath, decodeRecords } from './path-bytes';

/** Where git runs: a working tree, or with `env` one of Lidhop's stores. */
export interface GitPlace {
  cwd: string;
  env?: Record<string, string>;
  /** Nobody waits for git yet, so other work goes first. */
  isBackground?: boolean;
}

/** With these, git runs none of a repo's hooks and starts no background work. */
export const SAFE_CONFIG = ['core.hooksPath=/dev/null', 'core.fsmonitor=false', 'gc.auto=0', 'maintenance.auto=false'];
/** git streams a file that is larger than this, and otherwise holds it in memory. */
const STREAMED_SIZE = 'core.bigFileThreshold=32m';
/** The only GIT_ variables that are passed on. They say where git and its settings are, not which repo to use. */
const INHERITED_GIT_VARIABLE = /^GIT_(?:CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH)$/;

/** Run from a git hook or alias, Lidhop would otherwise inherit another repo's GIT_DIR or index. */
export function gitEnvironment(place: GitPlace): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !name.startsWith('GIT_') || INHERITED_GIT_VARIABLE.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    LC_ALL: 'C',
    GIT_OPTIONAL_LOCKS: '0',
    GIT_NO_LAZY_FETCH: '1',
    GIT_ALLOW_PROTOCOL: 'none',
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_LITERAL_PATHSPECS: '1',
    ...place.env,
  };
}

function invocation(place: GitPlace, args: string[], options: RunOptions): Parameters<typeof run> {
  const config = [...SAFE_CONFIG, STREAMED_SIZE].flatMap((setting) => ['-c', setting]);
  return [
    'git',
    [...config, ...args],
    { ...options, isBackground: place.isBackground, cwd: place.cwd, env: gitEnvironment(place) },
  ];
}

/** git ran and ended with an exit code that the caller did not expect. */
export class GitError extends LidhopError {
  /** The subcommand, such as `update-ref`. */
  readonly command: string;
  readonly exitCode: number;
  readonly stderr: string;

  constructor(args: string[], { code, stderr }: Exit) {
    const reason = stderr.trim().split('\n').slice(-3).join(' ') || `exit code ${code}`;
    const command = args.find((arg) => /^[a-z][a-z-]*$/.test(arg)) ?? '';
    const isFull = /No space left|Out of diskspace|quota exceeded/i.test(stderr);
    super(isFull ? 'disk_full' : 'git_failed', `git ${command} failed: ${reason}`);
    this.command = command;
    this.exitCode = code;
    this.stderr = stderr;
  }
}

/** For commands whose exit code is an answer. */
export function tryGit(place: GitPlace, args: string[], options: RunOptions = {}): ReturnType<typeof run> {
  return run(...invocation(place, args, options));
}

/** For a command that Lidhop carries on without. A failure goes to the debug log, as "Could not `action`". */
export async function gitSucceeds(
  action: string,
  place: GitPlace,
  args: string[],
  options?: RunOptions,
): Promise<boolean> {
  const exit = await tryGit(place, args, options);
  if (exit.code !== 0) logIgnored(action)(new GitError(args, exit));
  return exit.code === 0;
}

export async function* gitStream(
  place: GitPlace,
  args: string[],
  input?: RunOptions['input'],
  onWarnings?: (text: string) => void,
): AsyncGenerator<Buffer> {
  const exit = yield* stream(...invocation(place, args, { input }));
  if (exit.code !== 0) throw new GitError(args, exit);
  onWarnings?.(exit.stderr);
}

/** The output without its last line break. */
export async function git(place: GitPlace, args: string[], input?: RunOptions['input']): Promise<string> {
  return (await collect(gitStream(place, args, input))).toString().replace(/\n$/, '');
}

/** For lookups that exit with 1 when there is no such thing. */
export async function gitOrNull(place: GitPlace, args: string[]): Promise<string | null> {
  const result = await tryGit(place, args);
  if (result.code > 1) throw new GitError(args, result);
  return result.code === 0 ? result.stdout.toString().replace(/\n$/, '') : null;
}

export async function gitLines(place: GitPlace, args: string[], input?: RunOptions['input']): Promise<string[]> {
  return (await git(place, args, input)).split('\n').filter(Boolean);
}

const MANY_RECORDS = 25_000;

/** The NUL-separated records of a `-z` command. Reading stops once there are more than `most`. */
export async function gitRecords(
  place: GitPlace,
  args: string[],
  {
    input,
    most = Infinity,
    onWarnings,
  }: { input?: RunOptions['input']; most?: number; onWarnings?: (text: string) => void } = {},
): Promise<string[]> {
  const records: string[] = [];
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of gitStream(place, args, input, onWarnings)) {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    const end = bytes.lastIndexOf(0);
    rest = bytes.subarray(end + 1);
    if (end >= 0) for (const record of decodeRecords(bytes.subarray(0, end))) records.push(record);
    if (records.length > MANY_RECORDS) keepHeapSmall();
    if (records.length > most) return records.slice(0, most + 1);
  }
  if (rest.length > 0) records.push(decodePath(rest));
  return records;
}

export const asLines = (lines: Iterable<string>): string => Array.from(lines, (line) => `${line}\n`).join('');
