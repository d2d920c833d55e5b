import { agentSchema } from '../../../shared/model/agent-schemas';
import type { VmLabel } from './provider';

/** A VM's name carries its label, since the name is all that can be read while the VM is stopped. */
export const vmName = ({ maker, agent, id }: VmLabel): string => `lidhop-${maker}-${agent}-${id}`;

/** Undefined for a VM that is not Lidhop's. */
export function parseVmName(name: string): VmLabel | undefined {
  const [, maker, agentName, id] = /^lidhop-([0-9a-f]{8})-([a-z]+)-([a-z][a-z0-9-]{1,62})$/.exec(name) ?? [];
  const agent = agentSchema.safeParse(agentName).data;
  return maker && agent && id ? { maker, agent, id } : undefined;
}
