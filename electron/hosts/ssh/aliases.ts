import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { expandHome, listFolder, readText } from '../../system/files';

/** The same limit as in OpenSSH. */
const DEEPEST_INCLUDE = 16;

async function filesMatching(pattern: string): Promise<string[]> {
  const path = resolve(homedir(), '.ssh', expandHome(pattern));
  const name = new RegExp(
    `^${basename(path)
      .replace(/[\\^$.+()[\]{}|]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.')}$`,
  );
  return (await listFolder(dirname(path)))
    .filter((entry) => name.test(entry))
    .map((entry) => join(dirname(path), entry));
}

/** The names in the user's ssh_config that stand for one host each. */
export async function sshAliases(file = join(homedir(), '.ssh', 'config'), depth = 0): Promise<string[]> {
  const aliases: string[] = [];
  const text = (await readText(file).catch(logIgnored('read an SSH config file'))) ?? '';
  for (const [, keyword = '', values = ''] of text.matchAll(/^[ \t]*(host|include)[ \t=]+([^#\r\n]*)/gim)) {
    const words = Array.from(values.matchAll(/"([^"]*)"|\S+/g), ([word, quoted]) => quoted ?? word);
    if (keyword.toLowerCase() === 'host') aliases.push(...words.filter((word) => !/[*?!]/.test(word)));
    else if (depth < DEEPEST_INCLUDE)
      for (const included of (await Promise.all(words.map(filesMatching))).flat())
        if (included !== file) aliases.push(...(await sshAliases(included, depth + 1)));
  }
  return [...new Set(aliases)];
}
