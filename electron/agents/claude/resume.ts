import type { Permissions } from '../../../shared/model/agents';
import { parseFlags, withArity } from '../command-line';
import { flagsOfProcess, type FlagSyntax } from '../running-flags';
import type { SessionResume } from '../session-import';
import { requireUuid } from '../uuid';
import { modeOf } from './facts';
import { toolsAfter } from './launch-flags';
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

export const CLAUDE_SYNTAX: FlagSyntax = {
  arities: { ...LASTING, ...MODE_FLAGS },
  paths:
    '--add-dir --agents --append-system-prompt-file --mcp-config --plugin-dir --settings --system-prompt-file'.split(
      ' ',
    ),
  texts: ['--append-system-prompt', '--system-prompt'],
};

/** The limits that the session had, and that `words` don't set again. */
function missingLimits(permissions: Permissions, words: readonly string[]): string[] {
  const { deny, ask, tools } = launchLimitsOf(permissions);
  const denied = toolsAfter(words, '--disallowedTools', '--disallowed-tools') ?? [];
  const missing = deny.filter((tool) => !denied.includes(tool));
  return limitFlags({ deny: missing, ask, tools: toolsAfter(words, '--tools') ? null : tools });
}

/** Claude Code takes the mode from the transcript, except bypass, and unless its settings name another. */
function modeFlags(permissions: Permissions): string[] {
  const mode = modeOf(permissions);
  if (mode === BYPASS) return [SKIP];
  return permissions.usualMode === undefined ? [] : ['--permission-mode', mode];
}

export const claudeResume: SessionResume = {
  resumeCommandNamesFolder: false,

  resumeCommand({ id }, permissions, launchArguments = []) {
    const flags = parseFlags(launchArguments, CLAUDE_SYNTAX.arities);
    const mode = modeOf(permissions);
    const couldBypass = flags.some(({ name, values }) => name === SKIP || (name in MODE_FLAGS && values[0] === BYPASS));
    return [
      'claude',
      ...modeFlags(permissions),
      ...(mode !== BYPASS && couldBypass ? [MAY_SKIP] : []),
      ...flags.filter(({ name }) => name in LASTING).flatMap(({ words }) => words),
      ...['--resume', requireUuid(id)],
      ...missingLimits(permissions, launchArguments),
    ];
  },

  async launchArgumentsOf({ home, id }) {
    const live = (await liveClaudes(home)).find((session) => session.id === id);
    return live && flagsOfProcess(live.process.pid, CLAUDE_SYNTAX, live.cwd);
  },

  withoutFullAccess: (permissions) => ({
    mode: modeOf(permissions) === BYPASS ? 'default' : modeOf(permissions),
    launch: launchLimitsOf(permissions),
  }),
};
