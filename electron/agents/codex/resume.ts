import { logIgnored } from '../../system/debug-log';
import { at, pick } from '../../system/json-rows';
import { commandLineOf } from '../claude/launch-flags';
import { parseFlags, withArity } from '../command-line';
import type { SessionResume } from '../session-import';
import { requireUuid } from '../uuid';
import { approvalPolicyOf, isPlanning, sandboxModeOf } from './permissions';
import { codexTerminal } from './terminal';

/** The flags that say how the agent works. The thread's last permissions stand in for `-s`, `-a` and their like. */
const LASTING = {
  ...withArity('none', '--dangerously-bypass-hook-trust --no-alt-screen --no-daemon --oss --search --strict-config'),
  ...withArity(
    'one',
    `-c --config -m --model -p --profile --add-dir --disable --enable --local-provider --remote
    --remote-auth-token-env`,
  ),
};

const lastingWords = (line: readonly string[]): string[] => parseFlags(line, LASTING).flatMap(({ words }) => words);

export const codexResume: SessionResume = {
  resumeCommandNamesFolder: true,

  resumeCommand: ({ id, cwd }, permissions, launchArguments = []) => [
    ...['codex', 'resume', '-C', cwd, '-s', sandboxModeOf(permissions), '-a', approvalPolicyOf(permissions)],
    ...lastingWords(launchArguments),
    requireUuid(id),
  ],

  async launchArgumentsOf(place) {
    const [ui] = (await codexTerminal.uiProcesses(place).catch(logIgnored('find Codex’s UI, for its flags'))) ?? [];
    return ui && lastingWords(await commandLineOf(ui.pid));
  },

  withoutFullAccess: (permissions) => ({
    ...pick(permissions, ['provider', 'model', 'approval']),
    sandbox: sandboxModeOf(permissions) === 'read-only' ? 'read-only' : 'workspace-write',
    thread: isPlanning(permissions)
      ? { collaboration_mode: at(permissions, 'thread', 'collaboration_mode') }
      : undefined,
  }),
};
