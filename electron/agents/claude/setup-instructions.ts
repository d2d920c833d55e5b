// The instructions, skills and subagents that are neither among the repo's own files nor in the usual places of the user's.
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { exists, expandHome, listFolder, readText, realPathOrSame, relativeInside } from '../../system/files';
import { textAt } from '../../system/json-rows';
import { outputOf } from '../../system/run';
import { laptopFileName, laptopFilesAt } from '../laptop-paths';
import { isAgentSettings, readProgramFile } from '../program-files';
import { shortPath } from '../setup-collector';
import { sideFilesAt } from '../side-folders';
import type { CarriedSetup } from './carried-setup';
import { managedSettings, type SetupSources } from './setting-layers';

const INSTRUCTION_FILES = ['CLAUDE.md', '.claude/CLAUDE.md', 'CLAUDE.local.md', 'AGENTS.md', '.claude/AGENTS.md'];
const DEFINITIONS = ['rules', 'skills', 'agents', 'commands', 'output-styles', 'workflows'];
/** In Claude Code's own folder, beside what `userFiles` sends. */
const MORE_USER_FILES = ['workflows', 'agent-memory', 'keybindings.json', 'themes'];
/** Claude Code's own records, which a skill may well mention. */
const RECORDS =
  /^(?:projects|sessions|session-env|shell-snapshots|file-history|tasks|todos|teams|plans|plugins|backups|cache|\w+-cache|debug|logs|ide|local|statsig|telemetry|downloads)$/;
const DEEPEST_IMPORT = 5;

/** The paths that a text imports with `@`. One in code or in a comment is only mentioned. */
export function importsIn(text: string): string[] {
  const prose = text.replace(/^ *(```|~~~).*?^ *\1|`[^`\n]*`|<!--.*?-->/gms, ' ');
  return Array.from(prose.matchAll(/(?<=^|[\s*_])@((?:\\ |[^\s#*\\])+)/g), ([, path = '']) =>
    path.replaceAll('\\ ', ' '),
  )
    .flatMap((path) => [path, path.replace(/[.,;:!?)_]+$/, '')])
    .filter((path, index, all) => path !== '' && all.indexOf(path) === index);
}

/** `folder` and those above it, the outermost first. */
export const foldersDownTo = (folder: string): string[] =>
  dirname(folder) === folder ? [] : [...foldersDownTo(dirname(folder)), folder];

const markdownUnder = async (path: string): Promise<string[]> =>
  (await sideFilesAt(path, 'file')).map((file) => file.path).filter((file) => file.endsWith('.md'));

const textOf = async (path: string): Promise<string> => (await readText(path).catch(logIgnored(`read ${path}`))) ?? '';

class InstructionReader {
  readonly absolute = new Set<string>();
  private readonly seen = new Set<string>();

  /** `ignored` are the repo's files and folders that git ignores. */
  constructor(
    private readonly sources: SetupSources,
    private readonly ignored: string[],
  ) {}

  private isInRepo = (path: string): boolean => relativeInside(this.sources.setup.place.repo, path) !== null;

  /** Makes sure that the sandbox has at `path` what the laptop has at `source`. */
  async send(path: string, source = path): Promise<boolean> {
    const { setup } = this.sources;
    if (!(await exists(source))) return false;
    if (this.isInRepo(path) && !this.ignored.some((each) => relativeInside(each, path) !== null)) {
      // The repo has only the symlink.
      const real = await realPathOrSame(path);
      return this.isInRepo(real) || this.send(real);
    }
    const item = { kind: 'instructions', name: shortPath(path) } as const;
    const problem = isAgentSettings(source) ? 'settings files may hold keys' : (await laptopFilesAt(source)).problem;
    if (problem) setup.leave(item, problem);
    else {
      setup.fileRoots[laptopFileName(path)] = source;
      setup.carried.push(item);
    }
    return !problem;
  }

  /** Sends what a file imports, and what those files import. */
  async followImports(path: string, mayLeaveRepo: boolean, source = path, depth = 1): Promise<void> {
    if (depth > DEEPEST_IMPORT || this.seen.has(`${mayLeaveRepo}${path}`)) return;
    this.seen.add(`${mayLeaveRepo}${path}`);
    // The imports of a symlink are beside its target, but in the sandbox it is a copy.
    const real = await realPathOrSame(source);
    for (const written of importsIn(await textOf(source))) {
      const from = resolve(dirname(real), expandHome(written));
      const to = this.isInRepo(path) ? from : resolve(dirname(path), expandHome(written));
      const isAllowed = mayLeaveRepo || this.isInRepo(await realPathOrSame(from));
      if (!isAllowed || (await readProgramFile(from))?.kind !== 'text' || !(await this.send(to, from))) continue;
      if (isAbsolute(written)) this.absolute.add(to);
      await this.followImports(to, mayLeaveRepo, from, depth + 1);
    }
  }

  /** Sends the files that the user's own instructions and skills name in Claude Code's folder, such as ~/.claude/scripts. */
  async followMentions(files: string[]): Promise<void> {
    const { home } = this.sources.setup.place;
    const names = new Set<string>();
    for (const file of files) {
      const text = (await textOf(file)).replaceAll(home, '~/.claude');
      for (const [, name = ''] of text.matchAll(/(?:~|\$HOME|\$\{HOME\})\/\.claude\/(\w(?:[\w.-]*\w)?)/g))
        names.add(name);
    }
    for (const name of names)
      if (
        ![...DEFINITIONS, 'CLAUDE.md'].includes(name) &&
        !RECORDS.test(name) &&
        !isAgentSettings(join('/claude', name))
      )
        await this.send(join(home, name));
  }
}

async function listedByGit(repo: string, ...options: string[]): Promise<string[]> {
  const listed = await outputOf('git', ['-C', repo, '-c', 'core.fsmonitor=false', 'ls-files', '-z', ...options]);
  return (listed ?? '').split('\0').flatMap((path) => (path ? [resolve(repo, path)] : []));
}

/** The instruction files that Claude Code loads for a project: at the start, and in subfolders as it comes to them. */
async function projectFiles({ setup }: SetupSources, ignored: string[]): Promise<string[]> {
  const { cwd, repo, home } = setup.place;
  const files: string[] = [];
  for (const folder of foldersDownTo(cwd)) {
    // A worktree inside its main checkout has its own copies of the committed ones.
    const isMainCheckout = folder === setup.request.mainRepo && folder !== repo;
    const rules = await markdownUnder(join(folder, '.claude', 'rules'));
    const here = isMainCheckout
      ? [join(folder, 'CLAUDE.local.md')]
      : [...INSTRUCTION_FILES.map((name) => join(folder, name)), ...rules];
    files.push(...here.filter((path) => relativeInside(home, path) === null));
  }
  const inSubfolders = [...ignored, ...(await listedByGit(repo, '--', ':(glob)**/CLAUDE*.md'))];
  return [...new Set([...files, ...inSubfolders.filter((path) => INSTRUCTION_FILES.includes(basename(path)))])];
}

export async function carryInstructions(sources: SetupSources): Promise<CarriedSetup['instructions']> {
  const { setup, state, managedFolder, flags } = sources;
  const { cwd, repo, home } = setup.place;
  const mayImportFromOutside = state.project.hasClaudeMdExternalIncludesApproved === true;
  if (flags.isMinimal) return { absolute: [], mayImportFromOutside };
  const ignored = await listedByGit(repo, '--others', '--ignored', '--exclude-standard', '--directory');
  const reader = new InstructionReader(sources, ignored);

  for (const path of [
    join(managedFolder, 'CLAUDE.md'),
    ...(await markdownUnder(join(managedFolder, '.claude', 'rules'))),
  ]) {
    if (await reader.send(path)) reader.absolute.add(path);
    await reader.followImports(path, true);
  }
  const ofUser = [join(home, 'CLAUDE.md'), ...(await markdownUnder(join(home, 'rules')))];
  for (const path of ofUser) await reader.followImports(path, true);
  for (const name of MORE_USER_FILES) await reader.send(join(home, name));
  const definitions = await Promise.all(
    ['skills', 'agents', 'commands'].map((name) => markdownUnder(join(home, name))),
  );
  await reader.followMentions([...ofUser, ...definitions.flat()]);

  for (const path of await projectFiles(sources, ignored))
    if (await reader.send(path)) await reader.followImports(path, mayImportFromOutside);
  // Skills and subagents are looked for only up to the repo's top.
  for (const folder of foldersDownTo(cwd).filter((each) => relativeInside(repo, each) !== null))
    for (const kind of [...DEFINITIONS, 'agent-memory-local'].map((name) => join(folder, '.claude', name)))
      for (const name of await listFolder(kind)) if (!name.startsWith('.')) await reader.send(join(kind, name));

  return { absolute: [...reader.absolute], policy: textAt(managedSettings(sources), 'claudeMd'), mayImportFromOutside };
}
