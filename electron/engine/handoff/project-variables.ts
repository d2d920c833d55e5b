// The variables that a project uses, and that have a value only on the laptop. Only their names leave this file.
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { MEGABYTE } from '../../../shared/text/quantities';
import type { MissingVariable } from '../../../shared/view/handoff-views';
import { mapLimited } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';

const MOST_ENV_FILES = 50;

/** These describe a machine or a terminal, and the sandbox has its own. */
const OF_THE_MACHINE =
  /^(?:HOME|PATH|PWD|OLDPWD|USER|USERNAME|LOGNAME|UID|GID|SHELL|SHLVL|HOSTNAME|LANG|LANGUAGE|TZ|TMP|TEMP|TMPDIR|DISPLAY|EDITOR|VISUAL|PAGER|BROWSER|COLUMNS|LINES|COLORTERM|NO_COLOR|FORCE_COLOR|VIRTUAL_ENV|GOPATH|GOROOT|APPDATA|USERPROFILE|\w+_HOME|\w+_PROXY|(?:TERM|TMUX|LC_|XDG_|SSH_|NVM_|CONDA_|HOMEBREW_|LIDHOP_|CLAUDE|CODEX_)\w*)$/;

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
  used: readonly string[];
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
  const inEnvironment = used.flatMap((name) =>
    process.env[name] && !OF_THE_MACHINE.test(name) ? { name, file: null } : [],
  );
  const missing = new Map([...inEnvironment, ...staying].map((variable) => [variable.name, variable]));
  for (const name of [...covered, ...moving.map((variable) => variable.name)]) missing.delete(name);
  return [...missing.values()].sort((a, b) => a.name.localeCompare(b.name));
}
