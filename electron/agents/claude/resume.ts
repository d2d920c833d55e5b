import type { Permissions } from '../../../shared/model/agents';
import { parseFlags, withArity } from '../command-line';
import type { SessionResume } from '../session-import';
import { requireUuid } from '../uuid';
import { modeOf } from './facts';
import { commandLineOf } from './launch-flags';
import { launchLimitsOf, limitFlags } from './launch-limits';
import { liveClaudes } from './live';

/** The flags that say how the agent works, and so hold for the whole session. */
const LASTING = {
  ...withArity(
    'none',
    `--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare --brief --chrome --no-chrome
    --disable-slash-commands --exclude-dynamic-system-prompt-sections --ide --restricted --safe-mode --strict-mcp-config
    --verbose`,
  ),
  ...withArity(
    'one',
    `--agent --agents --append-system-prompt --append-system-prompt-file --autocompact --debug-file --effort
    --fallback-model --model --plugin-dir --plugin-url --remote-control-session-name-prefix --setting-sources --settings
    --system-prompt --system-prompt-file --system-prompt-snapshot --teammate-mode`,
  ),
  ...withArity('optional', '-d --debug --prompt-suggestions --remote-control'),
  ...withArity(
    'many',
    '--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --mcp-config --tools',
  ),
};

const BYPASS = 'bypassPermissions';
const SKIP = '--dangerously-skip-permissions';
const MAY_SKIP = '--allow-dangerously-skip-permissions';
/** The user may have changed modes since the start, so the session's last mode stands in for these. */
const MODE_FLAGS = { ...withArity('none', SKIP), ...withArity('one', '--permission-mode') };

/** Claude Code takes the mode from the transcript, except bypass, and unless its settings name another. */
function modeFlags(permissions: Permissions): string[] {
  const mode = modeOf(permissions);
  if (mode === BYPASS) return [SKIP];
  return permissions.usualMode === undefined ? [] : ['--permission-mode', mode];
}

export const claudeResume: SessionResume = {
  resumeCommandNamesFolder: false,

  resumeCommand({ id }, permissions, launchArguments) {
    const flags = parseFlags(launchArguments ?? [], { ...LASTING, ...MODE_FLAGS });
    const mode = modeOf(permissions);
    const couldBypass = flags.some(({ name, values }) => name === SKIP || (name in MODE_FLAGS && values[0] === BYPASS));
    return [
      'claude',
      ...modeFlags(permissions),
      ...(mode !== BYPASS && couldBypass ? [MAY_SKIP] : []),
      ...flags.filter(({ name }) => name in LASTING).flatMap(({ words }) => words),
      ...['--resume', requireUuid(id)],
      ...(launchArguments ? [] : limitFlags(launchLimitsOf(permissions))),
    ];
  },

  async launchArgumentsOf({ home, id }) {
    const live = (await liveClaudes(home)).find((session) => session.id === id);
    const flags = live && parseFlags(await commandLineOf(live.process.pid), { ...LASTING, ...MODE_FLAGS });
    return flags?.flatMap(({ words }) => words);
  },

  withoutFullAccess: (permissions) => ({
    mode: modeOf(permissions) === BYPASS ? 'default' : modeOf(permissions),
    launch: launchLimitsOf(permissions),
  }),
};
