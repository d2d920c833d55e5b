import { mkdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isWithin } from '../../../../shared/model/repo-path';
import type { Spec } from '../../../../shared/model/spec';
import type { Layout } from '../../../../shared/protocol/keeper-calls';
import { TOOL_LINKS_FILE, type ToolLink } from '../../../../shared/protocol/tool-links';
import { listFolder, realPathOrSame, writeJson } from '../../../system/files';
import type { SandboxPaths } from '../../paths';
import { LIDHOP_FOLDER, type Mount } from '../layout';
import { credentialFilesIn } from './credential-files';
import { homeLinks } from './home-links';
import type { HostTools, ToolPart } from './host-tools';

/** Holds the host's tools as well, if one of them can't be mounted at its own path. */
const SECOND_PLACE = `${LIDHOP_FOLDER}/host`;
const RUNTIME_BIN = `${LIDHOP_FOLDER}/runtime/bin`;
/** What the sandbox's own tools write to, in its home folder. */
const OWN_IN_HOME = ['.local/bin', '.local/lib', '.local/share/mise', '.local/share/uv', '.cargo', '.rustup', 'go'];

const overlaps = (a: string, b: string): boolean => isWithin(a, b) || isWithin(b, a);

export interface ToolMounts {
  /** For bubblewrap. */
  args: string[];
  /** The symlinks that stand in for mounts. They are not the agent's work. */
  linked: string[];
  /** Where the sandbox has a path of the host's, if at all. */
  locate: (path: string) => string | undefined;
}

/** Covers the credentials in `source`, which is mounted at each of `targets`. */
export async function hidingArguments(paths: SandboxPaths, source: string, targets: string[]): Promise<string[]> {
  const args: string[] = [];
  for (const { path, isFolder } of await credentialFilesIn(source)) {
    // Maven refuses an empty file.
    const [name, text] = basename(path) === 'settings.xml' ? ['settings.xml', '<settings/>\n'] : ['empty', ''];
    await mkdir(paths.etc, { recursive: true });
    await writeFile(join(paths.etc, name), text);
    for (const target of targets.map((each) => each + path.slice(source.length)))
      args.push(...(isFolder ? ['--tmpfs', target] : ['--ro-bind', join(paths.etc, name), target]));
  }
  return args;
}

/**
 * The symlinks in the runtime's `bin` name its own path, where there may be only a symlink that the sandbox can remove. The
 * keeper needs its git and tmux whatever happens, so it gets symlinks that lead straight to the mount.
 */
async function runtimeArguments(runtimeBin: string, locate: ToolMounts['locate']): Promise<string[]> {
  const args: string[] = [];
  for (const name of await listFolder(runtimeBin)) {
    const target = locate(await realPathOrSame(join(runtimeBin, name)));
    if (target) args.push('--symlink', target, join(RUNTIME_BIN, name));
  }
  return args;
}

/** Where a symlink would travel home as work, or keep the sandbox or the laptop's files from being written. */
function placesWithoutLinks({ extraFolders = [] }: Spec, layout: Layout, hostHome: string): string[] {
  return [
    ...[LIDHOP_FOLDER, layout.repo, ...Object.values(layout.agents).map(({ home }) => home), ...extraFolders],
    ...OWN_IN_HOME.map((name) => join(layout.home, name)),
    // The laptop's home may have the same path as the host's, and its hooks' scripts are often in these.
    ...(layout.laptop.samePaths.includes(hostHome) ? ['bin', '.local/bin'].map((name) => join(hostHome, name)) : []),
  ];
}

/**
 * Mounts each part read-only at its own path, since scripts and symlinks name that. Nothing is mounted inside one of the
 * sandbox's other `mounts`, where bubblewrap would follow any symlink that the sandbox had left. The keeper makes a symlink
 * there instead.
 */
export async function prepareToolMounts(
  paths: SandboxPaths,
  spec: Spec,
  layout: Layout,
  mounts: Mount[],
  tools: HostTools,
): Promise<ToolMounts> {
  const taken = [LIDHOP_FOLDER, ...mounts.map(({ target }) => target)];
  const moved = tools.parts.filter(({ path }) => taken.some((other) => overlaps(other, path)));
  const targetsOf = (part: ToolPart): string[] => [
    ...(moved.includes(part) ? [] : [part.path]),
    // All of them, so that a relative symlink from one to another still leads there.
    ...(moved.length > 0 ? [SECOND_PLACE + part.path] : []),
  ];
  const args = await Promise.all(
    tools.parts.map(async (part) => [
      ...targetsOf(part).flatMap((target) => ['--ro-bind-try', part.source, target]),
      ...(await hidingArguments(paths, part.source, targetsOf(part))),
    ]),
  );
  const locate = (path: string): string | undefined => {
    if (path === tools.runtimeBin) return RUNTIME_BIN;
    const part = tools.parts.find((each) => isWithin(each.path, path));
    return part && (moved.includes(part) ? SECOND_PLACE + path : path);
  };

  if (tools.runtimeBin) args.push(await runtimeArguments(tools.runtimeBin, locate));

  const closed = placesWithoutLinks(spec, layout, tools.places.home);
  const linked = moved.map(({ path }) => path).filter((path) => !closed.some((other) => overlaps(other, path)));
  const inHome = (await homeLinks(tools.places)).flatMap((link): ToolLink[] => {
    const path = join(layout.home, link.path);
    if ('text' in link) return [{ ...link, path }];
    const target = locate(link.target);
    return target === undefined ? [] : [{ path, target }];
  });
  await writeJson(join(paths.link, TOOL_LINKS_FILE), [
    ...linked.map((path) => ({ path, target: SECOND_PLACE + path })),
    ...inHome,
  ]);
  return { args: args.flat(), linked, locate };
}
