// For agents whose session ids are UUIDs.
import { createHash } from 'node:crypto';
import { LidhopError } from '../../shared/model/errors';

export const isUuid = (id: string): boolean => /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(id);

/** Any other name, even a safe one such as "memory", could lead to files of the agent's that are not a session's. */
export function requireUuid(id: string): string {
  if (!isUuid(id)) throw new LidhopError('protocol', 'The sandbox named a session that its agent can’t have made.');
  return id;
}

/** The first part is kept, since it may hold the time at which the session began. */
export function forkUuid(id: string, checkpointId: string): string {
  const digest = createHash('sha256').update(`${id}${checkpointId}`).digest('hex');
  return id.slice(0, 24) + digest.slice(0, 12);
}
