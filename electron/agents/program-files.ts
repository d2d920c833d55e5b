// What a file that a command names is, and what it needs beside it.
import { open, stat } from 'node:fs/promises';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { secretByName, secretInText } from '../../shared/text/secrets';
import { logIgnored } from '../system/debug-log';
import { decodeText, exists, relativeInside, unlessMissing } from '../system/files';
import { findProgram } from '../system/run';
import { looksRandom, secretPartsIn } from './secret-values';
import { isShell } from './shell-calls';

/** A larger file is a bundle or data, and is not searched for the files that it needs. */
const LONGEST_SCRIPT = 512 * 1024;
const MACH_O = ['feedface', 'feedfacf', 'cefaedfe', 'cffaedfe', 'cafebabe'];

const SYSTEM_PATH = /^\/(?:usr|bin|sbin|lib\w*|etc|dev|proc|sys|opt\/(?:homebrew|local)|home\/linuxbrew|nix|snap)\//;
const VERSION_MANAGER =
  /\/(?:\.(?:nvm|volta|asdf|pyenv|rbenv|cargo|bun|deno|sdkman|nix-profile|npm-global)|\.?fnm\w*|mise|pnpm|go|\w*conda\d?)\/(?:.*\/)?(?:bin|shims)\/[^/]+$/;
/** A shell's start-up files are where people export their keys. */
const CREDENTIAL_NAME = /(?:^|\/)(?:\.(?:(?:ba|z)shrc|zshenv|(?:bash_|z)?profile|envrc|npmrc)|auth\.json|[^/]+\.pem)$/;
const AGENT_SETTINGS =
  /\/[^/]*(?:claude|codex)[^/]*\/(?:(?:remote-)?settings[^/]*\.json|config\.toml|hooks\.json|[^/]+\.jsonl)$/;
/** Where people and their administrators put scripts of their own among the system's. */
const LOCAL_FOLDER = /^\/(?:etc|usr\/local(?!\/lib\/|\/Cellar\/))\//;
const SECRET_DATA =
  /(?:^|[._-])(?:secrets?|tokens?|credentials?|passwords?|api[_-]?keys?|service[_-]?account)(?:$|[._-])/i;
const SCRIPT_NAME = /\.(?:sh|bash|zsh|py|[cm]?[jt]s|rb|pl|php|lua|jq|awk)$/;

/** A path that belongs to the system or to a package manager. The sandbox has its own copy of such a program, or none. */
export const isInstalled = (path: string): boolean =>
  (SYSTEM_PATH.test(`${path}/`) || VERSION_MANAGER.test(path)) && !(LOCAL_FOLDER.test(path) && isScriptName(path));

/** A sandbox gets settings without their secrets, written for it, and never the files themselves. */
export const isAgentSettings = (path: string): boolean => AGENT_SETTINGS.test(path);

export const isScriptName = (path: string): boolean => SCRIPT_NAME.test(path);

export interface ProgramFile {
  kind: 'folder' | 'macos-program' | 'binary' | 'text';
  size: number;
  /** The start of a text file. */
  text: string;
}

async function inspect(path: string): Promise<ProgramFile | undefined> {
  const info = await stat(path);
  if (!info.isFile()) return info.isDirectory() ? { kind: 'folder', size: 0, text: '' } : undefined;
  const { size } = info;
  const file = await open(path);
  const buffer = Buffer.alloc(Math.min(size, LONGEST_SCRIPT));
  // Node 18 reads nothing unless it is given the length.
  await file.read(buffer, 0, buffer.length, 0).finally(() => file.close());
  if (MACH_O.includes(buffer.toString('hex', 0, 4))) return { kind: 'macos-program', size, text: '' };
  const text = decodeText(buffer);
  return text.includes('\0') ? { kind: 'binary', size, text: '' } : { kind: 'text', size, text };
}

export const readProgramFile = async (path: string): Promise<ProgramFile | undefined> =>
  path.includes('\0') ? undefined : unlessMissing(inspect(path)).catch(logIgnored(`read ${path}`));

export const isCredentialPath = (path: string): boolean =>
  CREDENTIAL_NAME.test(path) || isEnvFile(path) || secretByName(path) !== undefined;

export function holdsCredential(path: string, { text }: ProgramFile): boolean {
  // A script that looks for private keys has their first line in it, but not the lines after that.
  const withoutPatterns = text.replace(/-----BEGIN [A-Z ]*PRIVATE KEY(?!-----(?:\s|\\n)+[\w+/:-]{9})/g, '');
  if (secretInText(withoutPatterns)) return true;
  // In code and in a list of packages, a word such as "token" is rarely followed by one.
  if (isScriptName(path) || text.startsWith('#!') || basename(path) === 'package.json')
    return secretPartsIn(text, false).some(({ start, end }) => looksRandom(text.slice(start, end)));
  return SECRET_DATA.test(basename(path)) || secretPartsIn(text, true).length > 0;
}

/** The words of a script's `#!` line, without `env` and its options. */
export function interpreterOf(text: string): string[] {
  const words = /^#!(.*)/.exec(text)?.[1]?.trim().split(/\s+/) ?? [];
  if (basename(words[0] ?? '') !== 'env') return words;
  const program = words.findIndex((word, index) => index > 0 && !/^-|=/.test(word));
  return program < 0 ? [] : words.slice(program);
}

/** Where the PATH leads for a name, if that is to a shell script that the user keeps in a folder such as ~/bin. */
export async function ownScriptNamed(name: string, home: string): Promise<string | undefined> {
  const path = await findProgram(name);
  if (
    !path ||
    isInstalled(path) ||
    !['bin', '.bin', '.local/bin', 'scripts'].includes(relativeInside(home, dirname(path)) ?? '')
  )
    return undefined;
  const [interpreter = ''] = interpreterOf((await readProgramFile(path))?.text ?? '');
  return isShell(interpreter) ? path : undefined;
}

/** The paths, which may not exist, of the modules and data that a script names relative to itself. */
export function siblingsNamedIn(script: string, { text, size }: ProgramFile): string[] {
  if (size > LONGEST_SCRIPT) return [];
  const folder = dirname(script);
  const found = (pattern: RegExp): string[] => Array.from(text.matchAll(pattern), ([, name = '']) => name);
  const files = found(/(?<![\w./-])\/?((?:\.{1,2}\/)*(?:[\w-]+\/)*[\w-][\w.-]*\.[a-z]{2,5})(?![\w/])/g);
  const modules = found(/['"](\.{1,2}\/[\w./-]+)['"]/g).flatMap((name) =>
    ['.js', '.cjs', '.mjs', '.ts', '.json', '/index.js', '/index.ts'].map((ending) => name + ending),
  );
  const imports = found(/^[ \t]*(?:from|import) +\.?([\w.]+)/gm).flatMap((name) => {
    const path = name.replaceAll('.', '/');
    return [`${path}.py`, join(path, '__init__.py')];
  });
  const members = Array.from(text.matchAll(/^[ \t]*from +\.?([\w.]*) +import +([\w, ]+)/gm)).flatMap(
    ([, from = '', names = '']) => names.split(/[, ]+/).map((name) => join(from.replaceAll('.', '/'), `${name}.py`)),
  );
  // Node reads from package.json whether a .js file is a module.
  const manifest = extname(script) === '.js' ? ['package.json'] : [];
  return [...new Set([...files, ...modules, ...imports, ...members, ...manifest].map((name) => resolve(folder, name)))];
}

/** The nearest folder whose node_modules has a package that a script loads. */
export async function packageFolderOf(script: string, { text }: ProgramFile): Promise<string | undefined> {
  const names = Array.from(
    text.matchAll(/(?:\bfrom|\bimport|\brequire) *\(? *['"]((?:@[\w.-]+\/)?\w[\w.-]*)['"/]/g),
    ([, name = '']) => name,
  );
  for (let folder = dirname(script); folder !== dirname(folder); folder = dirname(folder))
    for (const name of new Set(names)) if (await exists(join(folder, 'node_modules', name))) return folder;
  return undefined;
}
