// What a hook's or an MCP server's command needs in order to run in a sandbox. Nothing is run to find that out.
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { exists, realPathOrSame, relativeInside } from '../system/files';
import { outputOf } from '../system/run';
import { pathIfTravelled } from './path-values';
import { isPrivatePath } from './private-paths';
import {
  holdsCredential,
  interpreterOf,
  isCredentialPath,
  isInstalled,
  isScriptName,
  ownScriptNamed,
  packageFolderOf,
  isAgentSettings,
  type ProgramFile,
  readProgramFile,
  siblingsNamedIn,
} from './program-files';
import {
  type Call,
  callsIn,
  type CallWord,
  type Command,
  innerCommand,
  isShell,
  replaceWords,
  splitOption,
  type Variables,
} from './shell-calls';

export interface CommandPlace {
  cwd: string;
  repo: string;
  /** The user's home on the laptop. */
  home: string;
  /** What the agent sets for the command, such as CLAUDE_PROJECT_DIR. */
  variables?: Variables;
}

export interface CommandNeeds<C extends Command = Command> {
  /** The command to send. It runs installed programs by name, and names the files that travel by absolute path. */
  command: C;
  /** Files and project folders to send: those outside the repo, and those in it that git ignores. */
  files: string[];
  /** The folders whose node_modules its scripts load packages from. */
  packageFolders: string[];
  /** The programs that the sandbox has to have on its PATH. */
  programs: string[];
  /** The paths of programs that `command` does without, and that a sandbox is unlikely to have. */
  replacedPaths: string[];
  /** Why it can't work in a sandbox, each as a `SetupGap` reason. */
  ties: string[];
  /** What it names and won't find there: credential files, large files and folders of data. It may work without them. */
  withheld: string[];
}

const words = (list: string): Set<string> => new Set(list.split(/\s+/));
export const BUILT_IN =
  words(`. : [ alias break builtin cd command continue declare echo eval exec exit export false getopts
  hash kill let local mapfile popd printf pushd pwd read readarray readonly return set shift shopt source test times trap
  true type typeset ulimit umask unset wait`);
const MACOS_ONLY = words(`afplay caffeinate defaults launchctl mdfind open osascript pbcopy pbpaste say screencapture
  security shortcuts terminal-notifier xcodebuild xcrun`);
const WRAPPERS = words('command env exec nice nohup timeout xargs');
/** Their arguments are text, or files that they write. */
const READS_NO_FILES = words('echo printf tee touch mkdir rm');
const MATCHES_TEXT = words('grep egrep rg test [');
const PROJECT_FILES = ['package.json', 'pyproject.toml', 'go.mod', 'Cargo.toml', 'deno.json'];
const INSTALLED_PACKAGES = /^.*?\/(?:node_modules|\.?venv|site-packages)(?=\/)/;
const USUAL_PATH = /^\/(?:usr\/)?bin\//;
const LARGEST_FILE = 20 * 1024 * 1024;
const MOST_FILES = 200;

/** The words of a call from its real program on, as with `env A=1 timeout 5 node x.js`. */
export function unwrapped(all: CallWord[]): CallWord[] {
  if (!WRAPPERS.has(basename(all[0]?.value ?? ''))) return all;
  const next = all.findIndex(({ value }, index) => index > 0 && !/^-|^\w+=|^\d/.test(value ?? ''));
  return next < 0 ? all : unwrapped(all.slice(next));
}

/** The programs that a command looks for before it runs them. */
const optionalIn = (calls: Call[]): (string | undefined)[] =>
  calls.flatMap(({ words: [first, ...rest] }) =>
    /^(?:which|type|hash|command -[vV])$/.test(
      first?.value === 'command' ? `command ${rest[0]?.value ?? ''}` : (first?.value ?? ''),
    )
      ? rest.map(({ value }) => value)
      : [],
  );

const needsPackages = (folder: string): string => `it needs the packages that are installed in ${folder}`;

class NeedsFinder {
  readonly files = new Set<string>();
  readonly packageFolders = new Set<string>();
  readonly replacedPaths = new Set<string>();
  readonly programs = new Set<string>();
  readonly ties = new Set<string>();
  readonly withheld = new Set<string>();

  constructor(private readonly place: CommandPlace) {}

  /** A script may use a macOS program on one branch only, so in a script that is a need and not a tie. */
  async readCommand(command: Command, isScript: boolean): Promise<Command> {
    const { home, variables } = this.place;
    let { cwd } = this.place;
    const calls = callsIn(command, { ...variables, HOME: home, PWD: cwd });
    const optional = optionalIn(calls);
    const changes = new Map<CallWord, string[]>();
    for (const call of calls) {
      const [program, ...args] = unwrapped(call.words);
      const name = program?.value;
      if (program && name && !optional.includes(name)) {
        // A script travels as it is, so only the command itself can be given the path.
        const script = isScript || name.includes('/') ? undefined : await ownScriptNamed(name, home);
        if (script) this.replacedPaths.add(script);
        const instead = await this.readProgram(script ?? (name.includes('/') ? resolve(cwd, name) : name), isScript);
        if (instead) changes.set(program, instead);
      }
      const inner = innerCommand({ ...call, words: unwrapped(call.words) });
      for (const word of [...(READS_NO_FILES.has(name ?? '') ? [] : args), ...call.inputs]) {
        // A hook that protects .env names it as a pattern.
        if (!word.value || (MATCHES_TEXT.has(name ?? '') && isCredentialPath(word.value))) continue;
        const instead = await (word === inner
          ? this.readCommand(word.value, isScript)
          : this.readArgument(word.value, cwd));
        if (typeof instead === 'string' && (word !== inner || instead !== word.value)) changes.set(word, [instead]);
      }
      if (name === 'cd' && args[0]?.value) cwd = resolve(cwd, args[0].value);
    }
    return replaceWords(command, changes);
  }

  private isInRepo = (path: string): boolean => relativeInside(this.place.repo, path) !== null;

  /** Returns the words that take the program's place, if any do. */
  private async readProgram(program: string, isScript: boolean): Promise<string[] | undefined> {
    const name = basename(program);
    const isByName = !isAbsolute(program);
    const app = /^.*?\.app(?=\/Contents\/)/.exec(program)?.[0];
    const file = isByName || isInstalled(program) ? undefined : await readProgramFile(program);
    const isBuilt = file && file.kind !== 'text' && basename(dirname(program)) === 'bin' && !this.isInRepo(program);
    if (app && !isScript) this.ties.add(`it runs a part of ${basename(app)}, which is on this computer only`);
    else if (
      isByName ||
      (isInstalled(program) && !this.isInRepo(program)) ||
      (isBuilt && !INSTALLED_PACKAGES.test(program))
    ) {
      if (MACOS_ONLY.has(name) && !isScript) this.ties.add(`it runs ${name}, which only macOS has`);
      else if (!BUILT_IN.has(name)) this.programs.add(name);
      if (!isByName && !isScript && !USUAL_PATH.test(program)) this.replacedPaths.add(program);
      return isByName || program === '/bin/sh' ? undefined : [name];
    } else if (await this.readFile(program)) {
      const [interpreter = '', ...options] = interpreterOf(file?.text ?? '');
      if (isAbsolute(interpreter) && !USUAL_PATH.test(interpreter)) {
        this.replacedPaths.add(interpreter);
        return [basename(interpreter), ...options, program];
      }
      if (!this.isInRepo(program)) return [program];
    }
    return undefined;
  }

  private async readArgument(word: string, cwd: string): Promise<string | undefined> {
    const [option, value] = splitOption(word);
    if (!/[./]/.test(value) || /\n|:\/\//.test(value)) return undefined;
    const path = resolve(cwd, value);
    return (await this.readFile(path)) && isAbsolute(value) && !this.isInRepo(path) ? option + path : undefined;
  }

  /** Whether the sandbox will have what is at `path`. */
  private async readFile(path: string): Promise<boolean> {
    if (this.files.has(path)) return true;
    const isInRepo = this.isInRepo(path);
    const packages = INSTALLED_PACKAGES.exec(path)?.[0];
    // The repo's own packages are installed in the sandbox.
    if (isInRepo && packages) return false;
    if (packages && (await exists(path))) this.ties.add(needsPackages(packages));
    if (packages || (!isInRepo && isInstalled(path)) || ['/', '/tmp'].includes(path) || isAgentSettings(path))
      return false;
    const isCredential = isCredentialPath(path) || (await isPrivatePath(path));
    if (isCredential && (await exists(path))) this.withheld.add(path);
    const file = isCredential ? undefined : await readProgramFile(path);
    if (!file) return false;
    if (file.kind === 'folder' && isInRepo) return true;
    if (file.kind === 'macos-program') this.ties.add(`${path} is a macOS program`);
    else if (await this.mayTravel(path, file)) {
      this.files.add(path);
      await this.readScript(path, file);
      return true;
    } else if (isScriptName(path) || file.text.startsWith('#!'))
      this.ties.add(`${path} seems to hold a secret, or is too large to send`);
    else this.withheld.add(path);
    return false;
  }

  private async mayTravel(path: string, file: ProgramFile): Promise<boolean> {
    if (this.files.size >= MOST_FILES) return false;
    if (file.kind !== 'folder')
      return (
        (file.size <= LARGEST_FILE && !holdsCredential(path, file)) ||
        (this.isInRepo(path) && !(await isIgnored(this.place.repo, path)))
      );
    if ([this.place.home, this.place.repo].some((inner) => relativeInside(path, inner) !== null)) return false;
    return (await Promise.all(PROJECT_FILES.map((name) => exists(join(path, name))))).includes(true);
  }

  private async readScript(path: string, file: ProgramFile): Promise<void> {
    const [interpreter] = interpreterOf(file.text);
    if (!interpreter && !isScriptName(path)) return;
    if (interpreter) this.programs.add(basename(interpreter));
    if (interpreter ? isShell(interpreter) : path.endsWith('sh')) await this.readCommand(file.text, true);
    const real = await realPathOrSame(path);
    // A script that is a symlink into a dotfiles repo may look beside either end.
    for (const sibling of new Set([path, real].flatMap((one) => siblingsNamedIn(one, file))))
      if (!isCredentialPath(sibling)) await this.readFile(sibling);
    if (this.isInRepo(path)) return;
    const folder = await packageFolderOf(real, file);
    // pnpm's layout is made of symlinks, which arrive as copies.
    if (folder && (await exists(join(folder, 'node_modules/.pnpm')))) this.ties.add(needsPackages(folder));
    else if (folder) this.packageFolders.add(folder);
  }
}

export const isIgnored = async (repo: string, path: string): Promise<boolean> =>
  Boolean(await outputOf('git', ['-C', repo, '-c', 'core.fsmonitor=false', 'check-ignore', '--', path]));

export function commandNeeds(command: string, place: CommandPlace): Promise<CommandNeeds<string>>;
export function commandNeeds(command: readonly string[], place: CommandPlace): Promise<CommandNeeds<string[]>>;
export async function commandNeeds(command: Command, place: CommandPlace): Promise<CommandNeeds> {
  const finder = new NeedsFinder(place);
  const portable = await finder.readCommand(command, false);
  const files: string[] = [];
  for (const path of finder.files)
    if (relativeInside(place.repo, path) === null || (await isIgnored(place.repo, path))) files.push(path);
  return {
    command: portable,
    files,
    packageFolders: [...finder.packageFolders],
    programs: [...finder.programs],
    replacedPaths: [...finder.replacedPaths],
    ties: [...finder.ties],
    withheld: [...finder.withheld],
  };
}

/** In the sandbox: a command from `commandNeeds`, with the sandbox's path for each file in it that has travelled. */
export function commandInSandbox(command: string, pathThere: (path: string) => string): string;
export function commandInSandbox(command: readonly string[], pathThere: (path: string) => string): string[];
export function commandInSandbox(command: Command, pathThere: (path: string) => string): Command {
  const changes = new Map<CallWord, string[]>();
  for (const call of callsIn(command, {}))
    for (const word of [...call.words, ...call.inputs]) {
      if (!word.value) continue;
      const [option, value] = splitOption(word.value);
      const asPath = option + pathIfTravelled(value, pathThere);
      const there = word === innerCommand(call) ? commandInSandbox(word.value, pathThere) : asPath;
      if (there !== word.value) changes.set(word, [there]);
    }
  return replaceWords(command, changes);
}
