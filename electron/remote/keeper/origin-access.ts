// Points the sandbox's git at the warden for the repo's origin. Only variables do that, so nothing of it is in the repo.
import { mkdir, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { PULL_REQUEST_COMMAND, type PushAccess } from '../../../shared/model/push';
import { pushAccessOf, type Spec } from '../../../shared/model/spec';
import { FORGE_SOCKET, type Layout } from '../../../shared/protocol/keeper-calls';
import { shellQuote } from '../../../shared/text/shell-quote';
import { configText } from '../../checkpoint/git/config';
import { relayToWarden } from './relays';

export interface OriginAccess {
  gitConfigFile: string;
  /** Holds the commands that open a pull request. */
  commandsFolder: string;
}

/** The forges' own tools, each with its words for opening a pull request. */
const FORGE_TOOLS = { gh: 'pr create', glab: 'mr create' };

function gitSettings({ repo, remoteUrls }: PushAccess, proxyUrl: string): [string, string][] {
  const rewrites = remoteUrls.flatMap((url) => {
    // What follows the rewritten part of a longer URL must still make the same repo's name.
    const target = `${proxyUrl}/${repo}${/(?:\.git)?\/*$/.exec(url)?.[0] ?? ''}`;
    return ['insteadOf', 'pushInsteadOf'].map((key): [string, string] => [`url.${target}.${key}`, url]);
  });
  return [
    ...rewrites,
    [`http.${proxyUrl}.proxy`, ''],
    // With bitmaps, a pack's commits may not come first, which is where the warden looks for them.
    ['pack.useBitmaps', 'false'],
  ];
}

/** Opens a pull request itself, and leaves everything else to the real tool, if there is one. */
const toolScript = (tool: string, words: string, command: string, folder: string): string => `#!/bin/sh
if [ "$1 $2" = '${words}' ]; then shift 2; exec ${command} ${tool} "$@"; fi
IFS=:
for folder in $PATH; do
  if [ "$folder" != ${shellQuote(folder)} ] && [ -x "$folder/${tool}" ]; then exec "$folder/${tool}" "$@"; fi
done
echo 'Only "${tool} ${words}" works here, as does ${PULL_REQUEST_COMMAND}. Fetch and push with git.' >&2
exit 127
`;

/** Undefined in a sandbox that may not push. */
export async function openOriginAccess(spec: Spec, layout: Layout): Promise<OriginAccess | undefined> {
  const access = pushAccessOf(spec);
  if (!access) return undefined;
  const socket = join(layout.link, FORGE_SOCKET);
  const proxyUrl = await relayToWarden(socket);
  const commandsFolder = join(layout.keeper, 'origin', 'bin');
  const gitConfigFile = join(layout.keeper, 'origin', 'gitconfig');
  await mkdir(commandsFolder, { recursive: true });
  await writeFile(gitConfigFile, configText(gitSettings(access, proxyUrl)));

  const command = shellQuote(process.execPath, process.argv[1] ?? '', 'pull-request', socket);
  const writeScript = (name: string, text: string): Promise<void> =>
    writeFile(join(commandsFolder, name), text, { mode: 0o755 });
  await writeScript(PULL_REQUEST_COMMAND, `#!/bin/sh\nexec ${command} gh "$@"\n`);
  for (const [tool, words] of Object.entries(FORGE_TOOLS))
    await writeScript(tool, toolScript(tool, words, command, commandsFolder));
  return { gitConfigFile, commandsFolder };
}

export function withOriginAccess(env: NodeJS.ProcessEnv, origin: OriginAccess | undefined): NodeJS.ProcessEnv {
  if (!origin) return env;
  // This is how `git -c` passes a setting on. GIT_CONFIG_KEY_0 would be lost to an agent that drops variables named *KEY*.
  const include = `'include.path=${origin.gitConfigFile}'`;
  return {
    ...env,
    GIT_CONFIG_PARAMETERS: [env.GIT_CONFIG_PARAMETERS, include].filter(Boolean).join(' '),
    PATH: [origin.commandsFolder, env.PATH].join(delimiter),
  };
}
