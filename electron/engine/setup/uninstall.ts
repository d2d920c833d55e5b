import { rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { AGENTS } from '../../../shared/model/agents';
import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { listSome } from '../../../shared/text/quantities';
import { localHostFolder, type SandboxHandle } from '../../hosts';
import { removeAccountKey } from '../../store/account-keys';
import { thisComputer } from '../../store/computer';
import { deleteForgeToken, listForgeTokens } from '../../store/forge-tokens';
import { readConsents, saveConsent } from '../../store/consents';
import { grantsFolder } from '../../store/grants';
import { localHost, readHosts } from '../../store/hosts';
import { listKeys, removeKey } from '../../store/keys';
import { deleteNotifyTarget, listNotifyTargets } from '../../store/notify-targets';
import { allRecords } from '../../store/records';
import { autostartFile } from '../../system/desktop';
import { exists } from '../../system/files';
import { launcherFile, removeCommand } from '../../system/launcher';
import { removeShellInit } from '../../system/shell-profile';
import { forgetBackgroundGuard } from '../auto/background-guard';
import { askGuard, endStandIn } from '../auto/guard-client';
import { removeHooks } from '../auto/on-off';
import type { Engine } from '../engine';
import { removeStandby } from '../ownership/settle';
import { removeSandbox, requireWorkHome } from '../sandboxes/control';
import { handleOf } from '../sandboxes/find';
import { refreshAll } from '../sandboxes/list';
import { unregisterMcp } from './mcp-entries';

/** This computer's sandboxes. Those on a host that the user has removed can never be reached, and are left out. */
async function ownSandboxes(engine: Engine): Promise<SandboxHandle[]> {
  const names = [...(await readHosts(engine.home)).hosts, localHost].map(({ name }) => name);
  const records = (await allRecords(engine.home)).filter(({ repo, host }) => repo && names.includes(host));
  return Promise.all(records.map((record) => handleOf(engine, record)));
}

export async function requireCanUninstall(engine: Engine): Promise<void> {
  if ((await askGuard(engine.home))?.isStandIn === false)
    throw new LidhopError('guard_running', 'The Lidhop app or `lidhop guard` is running.');
  await requireAllHome(engine);
}

/** Fails, having changed nothing, unless every host answers and all work is home. */
export async function requireAllHome(engine: Engine): Promise<void> {
  const unreachable = [...(await refreshAll(engine, Infinity)).keys()];
  if (unreachable.length > 0)
    throw new LidhopError(
      'host_unreachable',
      `${listSome(unreachable)} can’t be reached, so it is not known whether all work is home.`,
      'Try again later. Forget a host that is gone for good with `lidhop host rm NAME --force`.',
    );
  for (const sandbox of await ownSandboxes(engine))
    await requireWorkHome(sandbox).catch((error: unknown) => {
      if (!hasCode(error, 'work_not_home')) throw error;
      const { id } = sandbox.record;
      const hint = `Bring it home with \`lidhop back ${id}\`, or discard it with \`lidhop rm ${id} --force\`.`;
      throw new LidhopError('work_not_home', messageOf(error), hint);
    });
}

/** Removes this computer's sandboxes and all that Lidhop installed. Its data folder stays, since that has the undo points, and the files that `cp` replaced. */
export async function uninstall(engine: Engine): Promise<{ sandboxes: string[]; kept: string }> {
  const { home } = engine;
  await forgetBackgroundGuard(home);
  await endStandIn(home);
  const own = await ownSandboxes(engine);
  for (const { record } of own.filter((sandbox) => sandbox.record.phase === 'standby'))
    await removeStandby(engine, record);
  for (const sandbox of await ownSandboxes(engine)) await removeSandbox(engine, sandbox, false);
  const hosts = [...(await readHosts(home)).hosts, ...((await exists(localHostFolder(home))) ? [localHost] : [])];
  const { id: computerId } = await thisComputer(home);
  for (const call of hosts.map((host) => engine.hosts.to(host))) {
    // Another computer's sandboxes keep Lidhop on the host.
    await call('setNotifyTargets', { computerId, settings: null });
    for (const agent of AGENTS) await call('signOut', { agent });
    await call('leave', {});
  }

  for (const consent of await readConsents(home)) await saveConsent(home, consent.commonDir, undefined);
  await removeHooks();
  await unregisterMcp();
  for (const { agent, platform } of await listKeys(home)) await removeKey(home, agent, platform?.name);
  for (const { baseUrl } of await listForgeTokens(home)) await deleteForgeToken(home, baseUrl);
  for (const { name } of await listNotifyTargets(home)) await deleteNotifyTarget(home, name);
  for (const { name } of hosts) await removeAccountKey(home, name);
  await removeCommand();
  await removeShellInit();
  for (const path of [grantsFolder(home), dirname(launcherFile(home)), autostartFile()])
    await rm(path, { recursive: true, force: true });
  return { sandboxes: own.map(({ record }) => record.id), kept: home };
}
