import { join } from 'node:path';
import { lstatIfExists, readText, writeJson } from '../../system/files';
import { asRow, parseRow, type Row, textsAt } from '../../system/json-rows';
import type { AgentCommand, LaunchContext } from '../sandbox-agent';
import { carriedSetupOf } from './carried-setup';
import { modeOf } from './facts';
import { launchLimitsOf, limitFlags } from './launch-limits';
import { layersOf, writeSettings } from './launch-settings';
import { placeSetup, setupOf } from './launch-setup';
import { routeSettings, routeVariables } from './model-route';
import { overridesFor, type SettingsOverrides } from './repo-settings';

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

function ownVariables(launch: LaunchContext): Record<string, string> {
  const { spec, home } = launch;
  return {
    CLAUDE_CONFIG_DIR: home,
    ...routeVariables(launch),
    // Otherwise Claude Code ends its background subagents ten minutes after its own last turn.
    CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS: '0',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
    ...(spec.isolation === 'none' ? {} : { IS_SANDBOX: '1' }),
  };
}

/** Answers the dialogs of a first start. Another session's answers stay, since its UI may be starting too. */
async function answerDialogs({ home, cwd, layout, session, placeholderKey }: LaunchContext): Promise<void> {
  const path = join(home, '.claude.json');
  const state = parseRow((await readText(path)) ?? '');
  const approved = [...textsAt(state, 'customApiKeyResponses', 'approved'), placeholderKey.slice(-20)];
  const imports = carriedSetupOf(session)?.instructions;
  const answers = {
    hasTrustDialogAccepted: true,
    ...(imports && {
      hasClaudeMdExternalIncludesApproved: imports.mayImportFromOutside,
      hasClaudeMdExternalIncludesWarningShown: true,
    }),
  };
  await writeJson(path, {
    hasCompletedOnboarding: true,
    projects: { ...asRow(state?.projects), [cwd]: answers, ...(imports && { [layout.repo]: answers }) },
    customApiKeyResponses: { approved: [...new Set(approved)] },
  });
}

/** What Lidhop has to change about the settings of the repo and the user. */
export async function overridesOf(launch: LaunchContext): Promise<SettingsOverrides> {
  const { user, repo, overrides } = await layersOf(launch);
  const found = await overridesFor(launch, [user, ...repo, overrides], ownVariables(launch));
  const route = routeSettings(launch);
  return { ...found, settings: { ...found.settings, ...route, env: { ...asRow(found.settings.env), ...route.env } } };
}

/** Writes the session's settings, and returns what its protocol process and its terminal UI both start with. */
export async function prepareLaunch(launch: LaunchContext, moreSettings: Row = {}): Promise<AgentCommand> {
  const { spec, session, layout, home, help } = launch;
  const overrides = await overridesOf(launch);
  const mode = startingMode(launch);
  const ruleKinds = mode === BYPASS ? ['deny'] : ['allow', 'ask', 'deny'];
  const settingsFile = await writeSettings(launch, ruleKinds, { ...overrides.settings, ...moreSettings });
  await answerDialogs(launch);
  const setup = setupOf(launch);
  const limits = launchLimitsOf(session.permissions);
  const isWorktree = (await lstatIfExists(join(layout.repo, '.git')))?.isFile();
  const hasMoved = home !== session.agentHome || layout.repo !== spec.repo;
  const args = [
    ...(setup ? await placeSetup(setup, launch) : []),
    ...['--strict-mcp-config', '--settings', settingsFile],
    ...(session.sessionId ? ['--resume', session.sessionId] : []),
    ...(mode === BYPASS ? ['--dangerously-skip-permissions'] : ['--permission-mode', mode]),
    // A worktree's main checkout is not here to go back to.
    ...limitFlags(isWorktree ? { ...limits, deny: [...limits.deny, 'ExitWorktree'] } : limits),
    // A resumed session replays its old system prompt, which names the laptop's memory folder.
    ...(hasMoved && help.includes('--system-prompt-snapshot') ? ['--system-prompt-snapshot', 'off'] : []),
  ];
  return { args, env: { ...overrides.env, ...ownVariables(launch) } };
}
