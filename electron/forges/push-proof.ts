import type { PushAccess } from '../../shared/model/push';
import { connectToForge } from './connection';
import { RemoteRepo } from './remote-repo';

/** Begins a push and sends nothing. A forge refuses even that to a token that may only read. */
export async function provePush({ baseUrl, repo }: PushAccess, token: string): Promise<void> {
  await new RemoteRepo(connectToForge({ baseUrl, key: token }), repo).currentRefs([]);
}
