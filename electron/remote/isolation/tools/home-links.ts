import { join } from 'node:path';
import type { ToolLink } from '../../../../shared/protocol/tool-links';
import { logIgnored } from '../../../system/debug-log';
import { listFolder, readText } from '../../../system/files';
import type { ToolPlaces } from './installations';

const ASDF_NAMES: Partial<Record<string, string>> = { nodejs: 'node', golang: 'go' };
/** A whole version, such as v22.1.0 or temurin-21.0.1+12, and not an alias such as 22. */
const NUMBERED = /^v?(.*\d+\.\d+\.\d.*)$/;

const namesIn = async (folder: string): Promise<string[]> =>
  (await listFolder(folder).catch(logIgnored(`list ${folder}`))) ?? [];

/** Links each folder whose name matches `pattern` into `into`, under the name that the pattern's group gives. */
async function linkAll(folder: string, pattern: RegExp, into: string): Promise<ToolLink[]> {
  return (await namesIn(folder)).flatMap((name) => {
    const short = pattern.exec(name)?.[1];
    return short ? { path: join(into, short), target: join(folder, name) } : [];
  });
}

async function copyOf(file: string, path: string): Promise<ToolLink[]> {
  const text = await readText(file).catch(logIgnored(`read ${file}`));
  return text === undefined ? [] : [{ path, text }];
}

/**
 * rustup, uv and mise write next to what they have installed. So each gets a folder of the sandbox's own, with links to
 * the host's versions, which then need no download. The paths are from the sandbox's home folder.
 */
export async function homeLinks({ home, nvm, pyenv, asdf, mise, uv, rustup }: ToolPlaces): Promise<ToolLink[]> {
  const forMise = (folder: string, tool: string, pattern = NUMBERED): Promise<ToolLink[]> =>
    linkAll(folder, pattern, `.local/share/mise/installs/${tool}`);
  const everyTool = async (installs: string): Promise<ToolLink[]> => {
    const tools = (await namesIn(installs)).filter((tool) => !tool.startsWith('.'));
    return (await Promise.all(tools.map((tool) => forMise(join(installs, tool), ASDF_NAMES[tool] ?? tool)))).flat();
  };
  const entries = await Promise.all([
    linkAll(join(rustup, 'toolchains'), /^(.+)$/, '.rustup/toolchains'),
    copyOf(join(rustup, 'settings.toml'), '.rustup/settings.toml'),
    // asdf's shims take the user's default versions from here.
    (await namesIn(asdf)).includes('shims') ? copyOf(join(home, '.tool-versions'), '.tool-versions') : [],
    linkAll(join(uv, 'python'), /^(\w+-\d+\.\d+\.\d.*)$/, '.local/share/uv/python'),
    everyTool(join(mise, 'installs')),
    everyTool(join(asdf, 'installs')),
    forMise(join(nvm, 'versions/node'), 'node'),
    forMise(join(pyenv, 'versions'), 'python'),
    forMise(join(uv, 'python'), 'python', /^cpython-(\d+\.\d+\.\d+)-/),
  ]);
  return entries.flat();
}
