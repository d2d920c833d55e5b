import type { SessionSpec } from '../../shared/model/spec';
import type { WardenState } from '../../shared/model/warden-state';
import type { ArrivingCheckpoint } from '../../shared/protocol/calls';
import type { HostCaller } from '../hosts';
import type { SessionKeys } from '../store/keys';
import type { Bytes } from '../system/run';

/**
 * The calls that change which sessions and files a standby has. Each counts only in the revision that it was sent in, so
 * that a late one can't bring back a session that is no longer fenced, or files that lack one.
 */
export class StandbyCalls {
  /** Undefined after a call that got no answer, and may or may not have counted. */
  private revision?: number;
  private readonly id: string;

  constructor(
    private readonly call: HostCaller,
    state: WardenState,
  ) {
    this.id = state.spec.id;
    this.revision = state.standbyRevision ?? 0;
  }

  standBy(session: SessionSpec, keys: SessionKeys, variables: Record<string, string>): Promise<WardenState> {
    return this.inOrder((revision) => this.call('standBy', { id: this.id, revision, session, variables, ...keys }));
  }

  async refresh(next: ArrivingCheckpoint, input: Bytes, signal?: AbortSignal): Promise<void> {
    await this.inOrder((revision) => this.call('refresh', { id: this.id, revision, ...next }, { input, signal }));
  }

  private async inOrder<T>(send: (revision: number) => Promise<T>): Promise<T> {
    const revision = this.revision ?? (await this.call('status', { id: this.id })).standbyRevision ?? 0;
    this.revision = undefined;
    const result = await send(revision);
    this.revision = revision + 1;
    return result;
  }
}
