import { join } from 'node:path';
import { logIgnored } from '../../../system/debug-log';
import { listFolder, readText } from '../../../system/files';
import type { ToolPlaces } from './installations';

/** Something for the sandbox's home folder: a symlink to a folder of the host's, or a small file. */
export type HomeEntry = { path: string } & ({ target: string } | { text: string });

const ASDF_NAMES: Partial<Record<string, string>> = { nodejs: 'node', golang: 'go' };
const NUMBERED = /^v?(\d+\.\d+\.\d+)$/;

const namesIn = async (folder: string): Promise<string[]> =>
  (await listFolder(folder).catch(logIgnored(`list ${folder}`))) ?? [];

/** Links each folder whose name matches `pattern` into `into`, under the name that the pattern's group gives. */
async function linkAll(folder: string, pattern: RegExp, into: string): Promise<HomeEntry[]> {
  return (await namesIn(folder)).flatMap((name) => {
    const short = pattern.exec(name)?.[1];
    return short ? { path: join(into, short), target: join(folder, name) } : [];
  });
}

async function copyOf(file: string, path: string): Promise<HomeEntry[]> {
  const text = await readText(file).catch(logIgnored(`read ${file}`));
  return text === undefined ? [] : [{ path, text }];
}

/**
 * rustup, uv and mise write next to what they have installed. So each gets a folder of the sandbox's own, with links to
 * the host's versions, which then need no download.
 */
export async function homeEntries({ home, nvm, pyenv, asdf, mise, uv, rustup }: ToolPlaces): Promise<HomeEntry[]> {
  const forMise = (folder: string, tool: string, pattern = NUMBERED): Promise<HomeEntry[]> =>
    linkAll(folder, pattern, `.local/share/mise/installs/${tool}`);
  const everyTool = async (installs: string): Promise<HomeEntry[]> => {
    const tools = (await namesIn(installs)).filter((tool) => !tool.startsWith('.'));
    return (await Promise.all(tools.map((tool) => forMise(join(installs, tool), ASDF_NAMES[tool] ?? tool)))).flat();
  };
  const entries = await Promise.all([
    linkAll(join(rustup, 'toolchains'), /^(.+)$/, '.rustup/toolchains'),
    copyOf(join(rustup, 'settings.toml'), '.rustup/settings.toml'),
    // asdf's shims take the user's default versions from here.
    copyOf(join(home, '.tool-versions'), '.tool-versions'),
    linkAll(join(uv, 'python'), /^(\w+-\d+\.\d+\.\d.*)$/, '.local/share/uv/python'),
    everyTool(join(mise, 'installs')),
    everyTool(join(asdf, 'installs')),
    forMise(join(nvm, 'versions/node'), 'node'),
    forMise(join(pyenv, 'versions'), 'python'),
    forMise(join(uv, 'python'), 'python', /^cpython-(\d+\.\d+\.\d+)-/),
  ]);
  return entries.flat();
}
