import { join } from 'node:path';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { reportOf } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { commonGitDir, findRepo } from '../../checkpoint/git/queries';
import { type Consent, readConsents, saveConsent } from '../../store/consents';
import { markKept } from '../../store/fence';
import { allRecords } from '../../store/records';
import { logIgnored } from '../../system/debug-log';
import { exists, writePrivateFile } from '../../system/files';
import { findProgram } from '../../system/run';
import type { Engine } from '../engine';
import { removeStandby } from '../ownership/settle';
import { forgetBackgroundGuard } from './background-guard';
import { fenceCommands, writeFenceScript } from './fence-script';
import { askGuard } from './guard-client';

/**
 * An empty file that says that an agent's hooks are this release's. The hooks alone can't say so: Codex's are written
 * and then trusted, and an upgrade that was cut off between the two must be done again.
 */
const upToDateMark = ({ home }: Engine, agent: AgentName): string =>
  join(home, `hooks-${agent}.v${process.platform === 'win32' ? 3 : 2}`);

/** Returns a warning for each agent that is installed here and could not be given the fence's hooks. */
export async function turnAutoOn(engine: Engine, consent: Consent): Promise<string[]> {
  await writeFenceScript(engine);
  const warnings: string[] = [];
  for (const agent of AGENTS) {
    const definition = AGENT_DEFINITIONS[agent];
    if (!(await exists(definition.home())) && !(await findProgram(agent))) continue;
    try {
      await definition.setFence(fenceCommands(engine.home, agent));
      await writePrivateFile(upToDateMark(engine, agent), '');
    } catch (error) {
      const { message, hint } = reportOf(error);
      warnings.push(`${AGENT_TITLES[agent]} is not protected: ${message} ${hint}`);
    }
  }
  await saveConsent(engine.home, consent.commonDir, consent);
  // Being asked makes a running guard read the consents again.
  await askGuard(engine.home);
  return warnings;
}

/** Rewrites the script, which names Lidhop's program, and upgrades the hooks that an earlier release installed. */
export async function refreshFence(engine: Engine): Promise<void> {
  await writeFenceScript(engine);
  for (const agent of AGENTS) {
    if (await exists(upToDateMark(engine, agent))) continue;
    try {
      await AGENT_DEFINITIONS[agent].upgradeFence(fenceCommands(engine.home, agent));
      await writePrivateFile(upToDateMark(engine, agent), '');
    } catch (error) {
      logIgnored(`upgrade Lidhop’s hooks in ${AGENT_TITLES[agent]}`)(error);
    }
  }
}

export async function removeHooks(): Promise<void> {
  for (const agent of AGENTS) await AGENT_DEFINITIONS[agent].setFence(null);
}

/** A standby whose worktree has been deleted is of use to no repo, so it counts for every one. */
async function isStandbyOf(commonDir: string, { phase, repo }: SandboxRecord): Promise<boolean> {
  if (phase !== 'standby' || !repo) return false;
  const ownDir = await commonGitDir(repo.root).catch(logIgnored(`find the git folder of ${repo.root}`));
  return ownDir === undefined || ownDir === commonDir;
}

/** Also removes the standbys of the repo and its worktrees. Returns a warning for each one whose host didn't answer. */
export async function turnAutoOff(engine: Engine, cwd: string): Promise<string[]> {
  // The repo may be gone, and still be listed in the app.
  const commonDir =
    (await readConsents(engine.home)).find(({ repo }) => repo === cwd)?.commonDir ??
    (await commonGitDir((await findRepo(cwd)).root));
  const remaining = await saveConsent(engine.home, commonDir, undefined);
  await askGuard(engine.home);
  const warnings: string[] = [];
  for (const record of await allRecords(engine.home)) {
    if (!(await isStandbyOf(commonDir, record))) continue;
    await removeStandby(engine, record).catch(async (error: unknown) => {
      logIgnored(`remove the standby ${record.id}`)(error);
      await markKept(engine.home, record.id);
      warnings.push(
        `${record.host} can’t be reached, so ${record.id} may yet take over. It is stopped as soon as the host answers.`,
      );
    });
  }
  if (remaining.length === 0) await Promise.all([removeHooks(), forgetBackgroundGuard(engine.home)]);
  return warnings;
}
