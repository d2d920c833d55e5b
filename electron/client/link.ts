import type { SentKeys } from '../../shared/model/credential';
import type { Spec } from '../../shared/model/spec';
import type { WardenState } from '../../shared/model/warden-state';
import type { WARDEN_CALLS } from '../../shared/protocol/calls';
import type { Clock } from '../system/clock';
import type { Caller } from '../wire/calls';

/** The way to one sandbox's warden: from the laptop, or from a shell on its host. */
export interface WardenLink {
  id: string;
  call: Caller<typeof WARDEN_CALLS>;
  clock: Clock;
  /** What to send with a call that may start an agent. */
  keysFor(spec: Spec): Promise<SentKeys>;
  /** Drops the connection unless it shows a sign of life in time. */
  dropIfDead(withinMs: number): void;
}

/** For a command that is about to change the sandbox, and must not act on a stopped VM's last known state. */
export const freshState = ({ call, id }: Pick<WardenLink, 'call' | 'id'>): Promise<WardenState> =>
  call('status', { id }, { mayWake: true });
