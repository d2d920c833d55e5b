import { HOST_CALLS } from '../../../shared/protocol/calls';
import { provePush } from '../../forges/push-proof';
import { proveKey, requireKeyKnown } from '../../models/key-probe';
import { logIgnored } from '../../system/debug-log';
import { listFolder } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';
import type { Handlers } from '../../wire/calls';
import { checkToolFolders, programsInSandbox } from '../isolation/tools/tool-checks';
import { requireLogin } from '../logins';
import { removeUnusedPacks } from '../pack-cache';
import { ownProgram, sandboxesFolder } from '../paths';
import { startKeepingKeys, stopKeepingKeys } from './boot-entry';
import { checkHost, freeCapacity, requireIsolationAndTools, requireWorkingAgent } from './checks';
import { buildDevcontainer } from './devcontainer/build';
import { installAgents } from './install-agents';
import { removeOldBundles } from './old-bundles';
import { provision } from './provision';
import { signIn, signOut } from './sign-in';

/** The host's calls that look at the machine or change it, as opposed to those about its sandboxes. */
export type MachineHandlers = Pick<
  Handlers<typeof HOST_CALLS>,
  | 'buildDevcontainer'
  | 'check'
  | 'findPrograms'
  | 'provision'
  | 'installAgents'
  | 'proveKey'
  | 'provePush'
  | 'signIn'
  | 'signOut'
  | 'keepKeys'
  | 'preflight'
  | 'leave'
>;

export function machineHandlers(hostFolder: string): MachineHandlers {
  return {
    async check({ fetchesImage, tools = [], ...isolation }) {
      const toolChecks = await checkToolFolders(hostFolder, tools);
      return [...(await checkHost(hostFolder, isolation, fetchesImage)), ...toolChecks];
    },
    findPrograms: ({ names, ...isolation }) => programsInSandbox(hostFolder, isolation, names),
    buildDevcontainer: (order, exchange) => buildDevcontainer(hostFolder, order, exchange),
    provision: ({ agent, version }) => provision(hostFolder, agent, version),
    installAgents: ({ versions }) => installAgents(hostFolder, versions),
    proveKey: ({ agent, key, model, isGuess }) => proveKey(agent, key, model, isGuess),
    provePush: ({ access, token }) => provePush(access, token),
    signIn: ({ agent, args }, exchange) => signIn(hostFolder, agent, args, exchange),
    signOut: ({ agent }) => signOut(hostFolder, agent),
    keepKeys: ({ isOn }) => (isOn ? startKeepingKeys(hostFolder) : stopKeepingKeys(hostFolder)),

    async preflight({ agent, key, ...isolation }) {
      const isolationCheck = requireIsolationAndTools(isolation);
      const agentCheck = requireWorkingAgent(hostFolder, agent);
      const keyCheck = key.isLogin ? requireLogin(hostFolder, agent) : requireKeyKnown(agent, key);
      const tidying = Promise.all([
        removeOldBundles(hostFolder, ownProgram()).catch(logIgnored('remove Lidhop’s old programs')),
        removeUnusedPacks(hostFolder, Date.now()).catch(logIgnored('remove unused packs from the cache')),
      ]);
      const [capacity] = await Promise.all([
        freeCapacity(hostFolder),
        Promise.allSettled([isolationCheck, agentCheck, keyCheck, tidying]),
      ]);
      // The checks run at once. Of several faults, the most basic one is reported.
      const sizeEnforceable = await isolationCheck;
      const agentVersion = await agentCheck;
      await keyCheck;
      return { ...capacity, agentVersion, sizeEnforceable };
    },

    async leave() {
      if ((await listFolder(sandboxesFolder(hostFolder))).length > 0) return;
      await stopKeepingKeys(hostFolder);
      await removeFolder(hostFolder);
    },
  };
}
