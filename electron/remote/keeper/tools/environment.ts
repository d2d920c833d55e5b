import { appendFile, mkdir, open, stat, symlink, writeFile } from 'node:fs/promises';
import { basename, delimiter, dirname, join } from 'node:path';
import { hasCode } from '../../../../shared/model/errors';
import type { Layout } from '../../../../shared/protocol/keeper-calls';
import { TOOL_LINKS_FILE, toolLinksSchema } from '../../../../shared/protocol/tool-links';
import { shellQuote } from '../../../../shared/text/shell-quote';
import { logIgnored } from '../../../system/debug-log';
import { readText } from '../../../system/files';

const NODE_SCRIPT = '#!/usr/bin/env node';

export const miseData = ({ home }: Layout): string => join(home, '.local/share/mise');
export const miseSettings = ({ home }: Layout): string => join(home, '.config/mise');
export const ownBin = ({ home }: Layout): string => join(home, '.local/bin');

/** The PATH without mise: what was installed in the sandbox, and then the host's or the image's programs. */
export function pathWithoutMise(layout: Layout): string[] {
  const given = (process.env.LIDHOP_WORK_PATH ?? process.env.PATH ?? '').split(delimiter);
  return [ownBin(layout), join(layout.home, '.cargo/bin'), ...given, join(layout.home, 'go/bin')];
}

/** mise's shims pick a tool's version by the folder that it is run in, so they work for every kind of caller. */
const workPath = (layout: Layout): string =>
  [...new Set([ownBin(layout), join(miseData(layout), 'shims'), ...pathWithoutMise(layout)])].join(delimiter);

/** Where the agent finds its tools. Global installs go where the sandbox may write. */
export function toolEnvironment(layout: Layout): NodeJS.ProcessEnv {
  return {
    PATH: workPath(layout),
    LIDHOP_WORK_PATH: undefined,
    npm_config_prefix: dirname(ownBin(layout)),
    MISE_DATA_DIR: miseData(layout),
    MISE_CONFIG_DIR: miseSettings(layout),
  };
}

/** Codex runs its commands in a login shell, and many an image's /etc/profile replaces the PATH. */
async function keepPathInLoginShells(layout: Layout): Promise<void> {
  const script = join(layout.keeper, 'path.sh');
  const path = shellQuote(workPath(layout));
  await writeFile(script, `case ":$PATH:" in *:${path}:*) ;; *) export PATH=${path}:"$PATH" ;; esac\n`);
  const profile = join(layout.home, '.profile');
  const line = `. ${shellQuote(script)}\n`;
  if (!(await readText(profile))?.includes(line)) await appendFile(profile, `\n${line}`);
}

/** Whatever the sandbox already has at one of these paths stays. */
async function makeToolLinks({ link }: Layout): Promise<void> {
  for (const entry of toolLinksSchema.parse(JSON.parse((await readText(join(link, TOOL_LINKS_FILE))) ?? '[]'))) {
    try {
      await mkdir(dirname(entry.path), { recursive: true });
      await ('text' in entry ? writeFile(entry.path, entry.text, { flag: 'wx' }) : symlink(entry.target, entry.path));
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) logIgnored(`make ${entry.path}`)(error);
    }
  }
}

/** Also runs after a fill, since the first one empties the home folder. */
export async function prepareHome(layout: Layout): Promise<void> {
  await makeToolLinks(layout);
  await keepPathInLoginShells(layout).catch(logIgnored('write the sandbox’s .profile'));
}

async function isNodeScript(program: string): Promise<boolean> {
  const { length } = NODE_SCRIPT;
  const file = await open(program);
  const { buffer } = await file.read(Buffer.alloc(length), 0, length, 0).finally(() => file.close());
  return buffer.toString() === NODE_SCRIPT;
}

/** The `node` on the PATH is the repo's choice. It may be too old for an agent's launcher, or fail to install. */
async function withOwnNode(layout: Layout, agent: string, program: string): Promise<string> {
  if (!(await isNodeScript(program))) return program;
  const { size, mtime } = await stat(program);
  const wrapper = join(layout.keeper, 'launchers', agent, basename(program));
  const text = `#!/bin/sh\n# ${size} bytes of ${mtime.toISOString()}\nexec ${shellQuote(process.execPath, program)} "$@"\n`;
  // A rehearsal's result holds until this file changes.
  if ((await readText(wrapper)) === text) return wrapper;
  await mkdir(dirname(wrapper), { recursive: true });
  await writeFile(wrapper, text, { mode: 0o755 });
  return wrapper;
}

/** Runs as the keeper starts. Returns the layout with the agents' programs as they are to be started. */
export async function prepareTools(layout: Layout): Promise<Layout> {
  await prepareHome(layout);
  const agents = Object.entries(layout.agents).map(async ([agent, installation]) => {
    const { program } = installation;
    const wrapper = await withOwnNode(layout, agent, program).catch(logIgnored(`write a launcher for ${agent}`));
    return [agent, { ...installation, program: wrapper ?? program }] as const;
  });
  return { ...layout, agents: Object.fromEntries(await Promise.all(agents)) };
}
