// In the sandbox: the settings that a session starts with.
import { join } from 'node:path';
import type { MovedSession } from '../../../shared/model/spec';
import { writeJson } from '../../system/files';
import { asRow, pick, type Row } from '../../system/json-rows';
import { splitSettings } from '../driving';
import { hookTable } from '../hook-setup';
import type { LaunchContext } from '../sandbox-agent';
import { foldersHere, hooksInSandbox, rulesInSandbox, settingsInSandbox, setupOf } from './launch-setup';
import { readRepoSettings } from './repo-settings';
import { mergeSettings } from './setting-layers';

const LIDHOPS_OWN = {
  skipDangerousModePermissionPrompt: true,
  // Otherwise a session that sat stopped for a month is deleted as it starts.
  cleanupPeriodDays: 3650,
  // Otherwise a command in plan mode is refused, with no question, where the API has no check for auto mode.
  useAutoModeDuringPlan: false,
};

/** The user's settings, the repo's, and those that outrank the repo's. */
export async function layersOf(launch: LaunchContext): Promise<{ user: Row; repo: Row[]; overrides: Row }> {
  const setup = setupOf(launch);
  return {
    user: setup ? settingsInSandbox(setup.settings, launch) : launch.session.agentSettings,
    repo: await readRepoSettings(launch.cwd),
    overrides: settingsInSandbox(setup?.overrides ?? {}, launch),
  };
}

async function rulesAndHooks(launch: LaunchContext, kinds: readonly string[]): Promise<Row> {
  const permissions = pick(asRow(launch.session.permissions.rules), kinds);
  const setup = setupOf(launch);
  if (!setup) return { permissions };
  const rules = Object.entries(setup.rules).map(([kind, list]) => [kind, rulesInSandbox(list, launch)] as const);
  const additionalDirectories = await foldersHere(setup.folders.allowed, launch);
  return mergeSettings(
    { permissions: { ...pick(Object.fromEntries(rules), kinds), additionalDirectories } },
    { permissions, hooks: hookTable(hooksInSandbox(setup.hooks, launch)) },
  );
}

/**
 * Returns the file of the settings that are this session's alone. It is beside the shared one, so a rule's path means the
 * same. Claude Code skips a whole file for one value that it doesn't accept, so the rules and hooks share theirs with as
 * few of the user's settings as possible.
 */
export async function writeSettings(launch: LaunchContext, ruleKinds: readonly string[], last: Row): Promise<string> {
  const { home, sessionsOfAgent, position } = launch;
  const settingsOf = async (session: MovedSession): Promise<Row> => {
    const { user, overrides } = await layersOf({ ...launch, session });
    return mergeSettings(user, overrides);
  };
  const { shared, own } = splitSettings(
    await settingsOf(launch.session),
    await Promise.all(sessionsOfAgent.map(settingsOf)),
  );
  await writeJson(join(home, 'settings.json'), { ...shared, ...LIDHOPS_OWN });

  const { repo, overrides } = await layersOf(launch);
  const overRepo = pick(overrides, repo.flatMap(Object.keys));
  const path = join(home, `lidhop-settings-${position}.json`);
  const settings = mergeSettings(own, overRepo, await rulesAndHooks(launch, ruleKinds), last);
  await writeJson(path, setupOf(launch) ? { ...settings, ...LIDHOPS_OWN } : settings);
  return path;
}
