import type { WardenLink } from '../../client/link';
import type { SandboxHandle } from '../../hosts';
import { requireKeys } from '../../store/keys';
import type { Engine } from '../engine';

export const linkTo = ({ home, clock, hosts }: Engine, { record, host, call }: SandboxHandle): WardenLink => ({
  id: record.id,
  call,
  clock,
  keysFor: (spec) => requireKeys(home, spec),
  dropIfDead: (withinMs) => hosts.dropDead(withinMs, host),
});
