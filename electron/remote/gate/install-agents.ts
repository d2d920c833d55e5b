// Each version of an agent has a folder of its own, so installing one changes nothing under a running sandbox.
import { rename, rm, symlink } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { AGENT_DEFINITIONS, NPM_SCOPES } from '../../agents/registry';
import { exists, listFolder, makePrivateFolder, realPathOrSame, relativeInside } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';
import { agentLink, askAgentVersion, findAgent, versionNumberIn } from '../agent-programs';
import { installPackage, runInstallStep, runNpm, withInstallLock } from '../npm-install';
import { agentsFolder, sandboxesFolder } from '../paths';
import { wardenProcesses } from './wardens';

const versionsFolder = (hostFolder: string): string => join(agentsFolder(hostFolder), 'versions');
const programIn = (folder: string, agent: AgentName): string => join(folder, 'node_modules', '.bin', agent);

async function versionOf(hostFolder: string, program: string | undefined): Promise<string | undefined> {
  return versionNumberIn((program && (await askAgentVersion(hostFolder, program))) ?? '');
}

async function installAgent(hostFolder: string, agent: AgentName, wanted: string): Promise<void> {
  const { name, installScript } = AGENT_DEFINITIONS[agent].npmPackage;
  const version =
    versionNumberIn(wanted) ??
    versionNumberIn(await runNpm(hostFolder, ['view', `${name}@${wanted}`, 'version'], hostFolder));
  if (version === undefined)
    throw new LidhopError('install_failed', `The host’s npm registry has no ${name}@${wanted}.`);
  if (version === (await versionOf(hostFolder, await findAgent(hostFolder, agent)))) return;

  const folder = join(versionsFolder(hostFolder), `${agent}-${version}`);
  if ((await versionOf(hostFolder, programIn(folder, agent))) === undefined) {
    await installPackage(hostFolder, `${name}@${version}`, folder, async (unfinished) => {
      // Only the install script that an agent is known to need is run.
      const script = installScript && join(unfinished, 'node_modules', name, installScript);
      if (script && (await exists(script))) await runInstallStep(hostFolder, process.execPath, [script], unfinished);
      // npm succeeds even if it could not fetch the package for this platform, which is an optional one.
      if ((await versionOf(hostFolder, programIn(unfinished, agent))) === undefined)
        throw new LidhopError('install_failed', `After installing, ${AGENT_TITLES[agent]} does not start.`);
    });
  }
  const link = agentLink(hostFolder, agent);
  await makePrivateFolder(dirname(link));
  await rm(`${link}.new`, { force: true });
  await symlink(relative(dirname(link), programIn(folder, agent)), `${link}.new`);
  await rename(`${link}.new`, link);
}

/** A running sandbox may have any version mounted, so nothing is removed while there is one. */
async function removeUnusedVersions(hostFolder: string): Promise<void> {
  const wardens = wardenProcesses(hostFolder);
  for (const id of await listFolder(sandboxesFolder(hostFolder))) if (await wardens.isRunning(id)) return;
  const inUse = await Promise.all(AGENTS.map((agent) => realPathOrSame(agentLink(hostFolder, agent))));
  const folders = [
    ...(await listFolder(versionsFolder(hostFolder))).map((name) => join(versionsFolder(hostFolder), name)),
    // Earlier releases installed the agents here.
    ...NPM_SCOPES.map((scope) => join(agentsFolder(hostFolder), 'node_modules', scope)),
  ];
  for (const folder of folders) {
    const real = await realPathOrSame(folder);
    if (inUse.every((program) => relativeInside(real, program) === null)) await removeFolder(folder);
  }
}

/** A version is a number, or one of npm's tags. An agent that the host has in that version is skipped. */
export function installAgents(hostFolder: string, versions: Partial<Record<AgentName, string>>): Promise<void> {
  return withInstallLock(agentsFolder(hostFolder), async () => {
    for (const agent of AGENTS) if (versions[agent]) await installAgent(hostFolder, agent, versions[agent]);
    await removeUnusedVersions(hostFolder);
  });
}
