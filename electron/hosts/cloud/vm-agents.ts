// The agents that a VM is equipped for: their programs, and their keys where the provider's proxy holds those.
import { createHash } from 'node:crypto';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { type AgentKeys, keysByAgent, type ModelKey, type SentKeys } from '../../../shared/model/credential';
import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { PLATFORM_AGENT } from '../../../shared/model/payment';
import { agentsOf, type Spec } from '../../../shared/model/spec';
import { localAgentVersion } from '../../agents/version';
import { asHeldByCloudProxy, secretForCloudProxy } from '../../models/credential';
import { providerFor } from '../../models/registry';
import { listKeys, requireKey } from '../../store/keys';
import type { VmRecord } from '../../store/vm-records';
import type { HostCaller } from '../driver';
import { allowedHostsOf, applyAllowedHosts } from './network';
import type { SandboxVm } from './sandbox-vm';

const digestOf = (key: string): string => createHash('sha256').update(key).digest('hex').slice(0, 16);

const heldKeyOf = (record: VmRecord, agent: AgentName): string | null =>
  agent === record.agent ? record.heldKey : (record.otherAgents?.[agent]?.heldKey ?? null);

async function recordHeldKey({ files }: SandboxVm, agent: AgentName, heldKey: string | null): Promise<void> {
  await files.change((record) => {
    if (!record) return record;
    if (agent === record.agent) return { ...record, heldKey };
    return { ...record, otherAgents: { ...record.otherAgents, [agent]: { heldKey } } };
  });
}

const secretToHold = async (
  { provider, context }: SandboxVm,
  agent: AgentName,
  spec: Spec,
): Promise<string | undefined> => provider.secrets && secretForCloudProxy(await requireKey(context.home, agent, spec));

/** It is recorded first, so that a secret which a crash leaves at the provider is removed with the VM. */
export async function holdFirstKey(vm: SandboxVm, agent: AgentName, spec: Spec): Promise<void> {
  const secret = await secretToHold(vm, agent, spec);
  await recordHeldKey(vm, agent, secret === undefined ? null : digestOf(secret));
  if (secret !== undefined) await vm.provider.secrets?.hold(await vm.record(), agent, secret, false);
}

export async function provisionAgent(call: HostCaller, agent: AgentName): Promise<void> {
  await call('provision', { agent, version: await localAgentVersion(agent) });
}

/** Equips a VM for the agents of `spec` that it was not made for. Behind a closed firewall nothing can be installed. */
export async function addAgents(vm: SandboxVm, call: HostCaller, spec: Spec): Promise<void> {
  const record = await vm.record();
  for (const agent of agentsOf(spec).filter((one) => one !== record.agent && !record.otherAgents?.[one])) {
    const missing = (why: string): LidhopError =>
      new LidhopError(
        'agent_missing',
        `The VM of ${vm.id} has no ${AGENT_TITLES[agent]}. ${why}`,
        'Hand off by command, for a new VM.',
      );
    if (spec.network.mode !== 'open') throw missing('Its network policy does not let it install one.');
    if ((await secretToHold(vm, agent, spec)) !== undefined)
      throw missing('Its provider takes an agent’s key only as the VM is made.');
    await provisionAgent(call, agent).catch((error: unknown) => {
      throw hasCode(error, 'install_failed') ? missing(messageOf(error)) : error;
    });
    await recordHeldKey(vm, agent, null);
  }
}

/** The key as the warden gets it: without its secret, where the provider's proxy holds that. */
export async function keyFor(vm: SandboxVm, agent: AgentName, key: ModelKey): Promise<ModelKey> {
  const record = await vm.record();
  const secret = secretForCloudProxy(key);
  const heldKey = heldKeyOf(record, agent);
  if (heldKey === null || secret === undefined) return key;
  if (heldKey !== digestOf(secret)) {
    await vm.provider.secrets?.hold(record, agent, secret, true);
    await recordHeldKey(vm, agent, digestOf(secret));
  }
  return asHeldByCloudProxy(key);
}

/** A VM that another computer made has no spec here, and may have secrets too. */
export async function forgetHeldKeys(vm: SandboxVm, record: VmRecord): Promise<void> {
  for (const agent of AGENTS.filter((one) => !record.spec || heldKeyOf(record, one) !== null))
    await vm.provider.secrets?.forget(record, agent);
}

/** Where the calls of each of a sandbox's agents go: by its key in `keys`, or else by the one that is saved here. */
export async function modelUrlsOf(vm: SandboxVm, spec: Spec, keys: AgentKeys = {}): Promise<string[]> {
  const saved = await listKeys(vm.context.home);
  return agentsOf(spec).flatMap((agent) => {
    const platform = agent === PLATFORM_AGENT ? spec.platform : undefined;
    const { defaultBaseUrl, signInUrl } = providerFor({ agent, platform });
    const key = keys[agent] ?? saved.find((one) => one.agent === agent && one.platform?.name === platform?.name);
    return [key?.baseUrl ?? defaultBaseUrl, ...(signInUrl ? [signInUrl] : [])];
  });
}

/** Lets the keys' APIs through the provider's firewall, and returns the keys as the warden gets them. */
export async function admitKeys(vm: SandboxVm, sent: SentKeys, nextSpec?: Spec): Promise<SentKeys> {
  const record = await vm.record();
  const spec = nextSpec ?? record.spec;
  const keys = keysByAgent(record.agent, sent);
  if (spec) await applyAllowedHosts(vm, allowedHostsOf(spec.network, ...(await modelUrlsOf(vm, spec, keys))));
  const admitted: AgentKeys = {};
  for (const agent of spec ? agentsOf(spec) : AGENTS) {
    const key = keys[agent];
    if (key) admitted[agent] = await keyFor(vm, agent, key);
  }
  const { [record.agent]: key = null, ...otherKeys } = admitted;
  return { key, otherKeys };
}
