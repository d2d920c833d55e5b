import type { Permissions } from '../../../shared/model/agents';
import { parseFlags } from '../command-line';
import { commandLineOf } from '../process-words';
import { flagsOfProcess } from '../running-flags';
import type { SessionResume } from '../session-import';
import { requireUuid } from '../uuid';
import { modeOf } from './facts';
import { CLAUDE_SYNTAX, LASTING, MODE_FLAGS, SKIP, syntaxOf } from './flag-syntax';
import { toolsAfter } from './launch-flags';
import { launchLimitsOf, limitFlags } from './launch-limits';
import { liveClaudes } from './live';

const BYPASS = 'bypassPermissions';
const MAY_SKIP = '--allow-dangerously-skip-permissions';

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
    return live && flagsOfProcess(live.process.pid, syntaxOf(await commandLineOf(live.process.pid)), live.cwd);
  },

  withoutFullAccess: (permissions) => ({
    mode: modeOf(permissions) === BYPASS ? 'default' : modeOf(permissions),
    launch: launchLimitsOf(permissions),
  }),
};
