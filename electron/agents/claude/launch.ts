import { join } from 'node:path';
import type { MovedSession } from '../../../shared/model/spec';
import { lstatIfExists, readText, writeJson } from '../../system/files';
import { asRow, parseRow, pick, type Row, textsAt } from '../../system/json-rows';
import { splitSettings } from '../driving';
import type { AgentCommand, LaunchContext } from '../sandbox-agent';
import { modeOf } from './facts';
import { launchLimitsOf, limitFlags } from './launch-limits';
import { overridesFor } from './repo-settings';

export const BYPASS = 'bypassPermissions';

/** The permission mode that the session works in when it is not planning. */
export function workingMode({ spec, session }: LaunchContext): string {
  const mode = modeOf(session.permissions);
  // The user chose this mode in order to hold the agent back, so a sandbox doesn't lift it.
  if (mode === 'dontAsk') return mode;
  if (spec.isolation !== 'none') return BYPASS;
  return mode === 'plan' ? 'acceptEdits' : mode;
}

export const startingMode = (launch: LaunchContext): string =>
  (launch.isPlanning ?? modeOf(launch.session.permissions) === 'plan') ? 'plan' : workingMode(launch);

export function ownVariables({ spec, home, modelUrl, placeholderKey }: LaunchContext): Record<string, string> {
  return {
    CLAUDE_CONFIG_DIR: home,
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_API_KEY: placeholderKey,
    // Keeps any settings file from choosing another API or key.
    CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
    // Otherwise Claude Code ends its background subagents ten minutes after its own last turn.
    CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS: '0',
    CLAUDE_CODE_RETRY_WATCHDOG: '1',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
    ...(spec.isolation === 'none' ? {} : { IS_SANDBOX: '1' }),
  };
}

/** Answers the dialogs of a first start. Another session's answers stay, since its UI may be starting too. */
async function answerDialogs({ home, cwd, placeholderKey }: LaunchContext): Promise<void> {
  const path = join(home, '.claude.json');
  const state = parseRow((await readText(path)) ?? '');
  const approved = [...textsAt(state, 'customApiKeyResponses', 'approved'), placeholderKey.slice(-20)];
  await writeJson(path, {
    hasCompletedOnboarding: true,
    projects: { ...asRow(state?.projects), [cwd]: { hasTrustDialogAccepted: true } },
    customApiKeyResponses: { approved: [...new Set(approved)] },
  });
}

/** Returns the file of the settings that are this session's alone. It is beside the shared one, so a rule's path means the same. */
async function writeSettings(launch: LaunchContext, overrides: Row): Promise<string> {
  const { home, session, sessionsOfAgent, position } = launch;
  const settingsOf = ({ agentSettings }: MovedSession): Row => agentSettings;
  const { shared, own } = splitSettings(settingsOf(session), sessionsOfAgent.map(settingsOf));
  await writeJson(join(home, 'settings.json'), {
    ...shared,
    skipDangerousModePermissionPrompt: true,
    // Otherwise a session that sat stopped for a month is deleted as it starts.
    cleanupPeriodDays: 3650,
    // Otherwise a command in plan mode is refused, with no question, where the API has no check for auto mode.
    useAutoModeDuringPlan: false,
  });
  const kinds = startingMode(launch) === BYPASS ? ['deny'] : ['allow', 'ask', 'deny'];
  const path = join(home, `lidhop-settings-${position}.json`);
  await writeJson(path, { ...own, permissions: pick(asRow(session.permissions.rules), kinds), ...overrides });
  return path;
}

/** Writes the session's settings, and returns what its protocol process and its terminal UI both start with. */
export async function prepareLaunch(launch: LaunchContext, moreSettings: Row = {}): Promise<AgentCommand> {
  const { spec, session, layout, home, help } = launch;
  const env = ownVariables(launch);
  const overrides = await overridesFor(launch, env);
  const settingsFile = await writeSettings(launch, { ...overrides.settings, ...moreSettings });
  await answerDialogs(launch);
  const mode = startingMode(launch);
  const limits = launchLimitsOf(session.permissions);
  const isWorktree = (await lstatIfExists(join(layout.repo, '.git')))?.isFile();
  const hasMoved = home !== session.agentHome || layout.repo !== spec.repo;
  const args = [
    ...['--strict-mcp-config', '--settings', settingsFile],
    ...(session.sessionId ? ['--resume', session.sessionId] : []),
    ...(mode === BYPASS ? ['--dangerously-skip-permissions'] : ['--permission-mode', mode]),
    // A worktree's main checkout is not here to go back to.
    ...limitFlags(isWorktree ? { ...limits, deny: [...limits.deny, 'ExitWorktree'] } : limits),
    // A resumed session replays its old system prompt, which names the laptop's memory folder.
    ...(hasMoved && help.includes('--system-prompt-snapshot') ? ['--system-prompt-snapshot', 'off'] : []),
  ];
  return { args, env: { ...overrides.env, ...env } };
}
