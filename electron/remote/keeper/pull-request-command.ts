// `lidhop-pr`, which the agent runs. It takes the flags of `gh pr create` or `glab mr create` that it can honour.
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { parseArgs } from 'node:util';
import { PULL_REQUEST_COMMAND, PULL_REQUEST_PATH, type PullRequest } from '../../../shared/model/push';
import { clip } from '../../../shared/text/plain-text';
import { collect } from '../../system/byte-reader';
import { run } from '../../system/run';

const USAGE = `Usage: ${PULL_REQUEST_COMMAND} [--title TEXT] [--body TEXT | --body-file FILE] [--base BRANCH] [--head BRANCH] [--draft]
Opens a pull request for a pushed branch, or finds its open one, and prints the link.
It defaults to the current branch, its last commit's message, and the repo's default branch.`;

type Field = 'title' | 'body' | 'bodyFile' | 'base' | 'head';
/** Each flag that takes a value, with its letter and what it sets. */
type Dialect = Record<string, [short: string, field: Field]>;

const GH: Dialect = {
  title: ['t', 'title'],
  body: ['b', 'body'],
  'body-file': ['F', 'bodyFile'],
  base: ['B', 'base'],
  head: ['H', 'head'],
};
const GLAB: Dialect = {
  title: ['t', 'title'],
  description: ['d', 'body'],
  'target-branch': ['b', 'base'],
  'source-branch': ['s', 'head'],
};
/** These ask for what happens anyway. */
const NEEDLESS = ['fill', 'f', 'yes', 'y', 'no-editor'];

export function parseFlags(tool: string, args: string[]): Partial<Record<Field, string>> & { isDraft: boolean } {
  const dialect = tool === 'glab' ? GLAB : GH;
  const options = Object.fromEntries(
    Object.entries(dialect).map(([name, [short]]) => [name, { type: 'string' as const, short }]),
  );
  // Strict parsing would refuse a body that begins with a dash, as a list does.
  const { values, positionals } = parseArgs({ args, options, strict: false });
  const flags: ReturnType<typeof parseFlags> = { isDraft: false };
  for (const [name, value] of Object.entries(values)) {
    const field = Object.hasOwn(dialect, name) ? dialect[name]?.[1] : undefined;
    if (field && typeof value === 'string') flags[field] = value;
    else if (name === 'draft' || name === 'd') flags.isDraft = value !== 'false';
    else if (!NEEDLESS.includes(name))
      throw new Error(`${field ? 'A value is missing after' : 'Leave out'} the flag "${name}".\n${USAGE}`);
  }
  if (positionals.length > 0) throw new Error(USAGE);
  return flags;
}

async function git(...args: string[]): Promise<string> {
  const { code, stdout } = await run('git', args);
  return code === 0 ? stdout.toString().trim() : '';
}

/** The name that the current branch was pushed under. A branch that was made from origin's main has that as its upstream. */
async function pushedName(): Promise<string> {
  const branch = await git('symbolic-ref', '--short', 'HEAD');
  if (!branch) throw new Error('No branch is checked out here. Name one with --head.');
  const upstream = (await git('rev-parse', '--abbrev-ref', '@{upstream}')).replace(/^origin\//, '');
  const hasOwnName = await git('rev-parse', '--verify', `refs/remotes/origin/${branch}`);
  const wasPushedThere = upstream && (await git('reflog', '-1', '--format=%gs', '@{upstream}')).includes('push');
  return wasPushedThere && !hasOwnName ? upstream : branch;
}

async function pullRequestOf(tool: string, args: string[]): Promise<PullRequest> {
  const { title, body, bodyFile, base, isDraft, head = await pushedName() } = parseFlags(tool, args);
  const fromFile =
    bodyFile && (await collect(bodyFile === '-' ? process.stdin : createReadStream(bodyFile))).toString();
  const lastCommit = (format: string): Promise<string> =>
    git('log', '-1', `--format=${format}`, `refs/remotes/origin/${head}`, '--');
  return {
    head,
    base,
    title: title ?? clip((await lastCommit('%s')) || head, 255),
    body: body ?? fromFile ?? (title === undefined ? await lastCommit('%b') : ''),
    isDraft,
  };
}

export async function runPullRequestCommand([socketPath, tool = '', ...args]: string[]): Promise<void> {
  if (args[0] === '--help' || args[0] === '-h') return console.log(USAGE);
  const body = JSON.stringify(await pullRequestOf(tool, args));
  const asking = request({ socketPath, method: 'POST', path: PULL_REQUEST_PATH }).end(body);
  const [answer] = (await once(asking, 'response')) as [IncomingMessage];
  const text = (await collect(answer)).toString().trim();
  if (answer.statusCode !== 200) throw new Error(text);
  console.log(text);
}
