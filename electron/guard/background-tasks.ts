import { hasCode, isOutOfReach, reportOf } from '../../shared/model/errors';
import { hostFacts } from '../../shared/model/host';
import { baseName } from '../../shared/model/repo-path';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { queuedInstructions, sessionStatuses } from '../../shared/model/sessions';
import { isUp, latestCheckpoint, type WardenState } from '../../shared/model/warden-state';
import { backoffMs } from '../../shared/rules/backoff';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { Notice } from '../../shared/view/notice';
import { commonGitDir } from '../checkpoint/git/queries';
import type { Engine } from '../engine/engine';
import { revoke } from '../engine/ownership/keep';
import { handleOf } from '../engine/sandboxes/find';
import { refreshHost } from '../engine/sandboxes/list';
import { resumeIfCutOff } from '../engine/sandboxes/restart';
import { syncSandbox } from '../engine/sandboxes/watch';
import type { SandboxHandle } from '../hosts';
import { cacheState, readCachedState } from '../store/cached-state';
import type { Consent } from '../store/consents';
import { isKept } from '../store/fence';
import { followedSessionsIn } from '../store/followers';
import { log } from '../store/log';
import { isFirstShowing } from '../store/shown-notices';
import { AutoReturn } from './auto-return';

const FIRST_RETRY_MS = 4 * SECOND;
const SLOWEST_RETRY_MS = 10 * MINUTE;
/** How often a sandbox that was handed off by command is checked, only in case its host has restarted. */
const RESTART_CHECK_MS = 5 * SECOND;

/** Changes whenever a sandbox has done more work, or has started or stopped. */
const progressKey = (state: WardenState): string =>
  [state.spec.id, state.state, state.agentState, latestCheckpoint(state)].join(' ');

const isFinished = (state: WardenState): boolean =>
  sessionStatuses(state).every(({ agentState }) => agentState === 'done') && queuedInstructions(state).length === 0;

/**
 * The guard's work for sandboxes that have a session: stopping one whose session the user kept, pulling checkpoints,
 * resuming the agent after a host's restart, and the automatic return.
 */
export class BackgroundTasks {
  private readonly underWay = new Set<string>();
  /** The `progressKey`s of finished work that has been dealt with, so that each is brought home at most once. */
  private readonly handled = new Set<string>();
  private readonly failures = new Map<string, number>();
  private readonly dueAt = new Map<string, number>();
  private readonly returns: AutoReturn;

  constructor(
    private readonly engine: Engine,
    private readonly onNotice: (notice: Notice) => void,
  ) {
    this.returns = new AutoReturn(engine);
  }

  startDue(records: readonly SandboxRecord[], consents: readonly Consent[]): void {
    const isDue = (id: string): boolean =>
      !this.underWay.has(id) && (this.dueAt.get(id) ?? 0) <= this.engine.clock.now();
    for (const record of records.filter(({ id, repo }) => repo && isDue(id))) {
      this.underWay.add(record.id);
      void this.runTasks(record, consents)
        .then(() => this.failures.delete(record.id))
        .catch((error: unknown) => this.postpone(record, error))
        .finally(() => this.underWay.delete(record.id));
    }
  }

  private notify({ id, repo }: SandboxRecord, title: string, body: string, offers: Notice['offers'] = null): void {
    this.onNotice({ title: `${baseName(repo?.root ?? '')}: ${title}`, body, sandbox: id, offers });
  }

  /** Backs off after a failure. An unreachable host is shown elsewhere, and is asked again at the guard's next refresh. */
  private postpone(record: SandboxRecord, error: unknown): void {
    if (isOutOfReach(error) || hasCode(error, 'busy', 'cancelled')) return;
    const { id } = record;
    const failures = (this.failures.get(id) ?? 0) + 1;
    const { code, message, hint } = reportOf(error);
    this.failures.set(id, failures);
    this.dueAt.set(id, this.engine.clock.now() + backoffMs(failures, FIRST_RETRY_MS, SLOWEST_RETRY_MS));
    log(this.engine.home, `guard: ${id}: [${code}] ${message}`);
    if (failures === 1 && this.returns.hasBegun(id))
      this.notify(record, 'the work did not come home', `${message} ${hint} Lidhop tries again.`, 'bringBack');
  }

  private async resume(sandbox: SandboxHandle, cached: WardenState): Promise<WardenState> {
    const { record, host } = sandbox;
    const state = await resumeIfCutOff(this.engine, sandbox, cached).catch((error: unknown) => {
      const { message, hint } = reportOf(error);
      if (!isOutOfReach(error) && !this.failures.has(record.id))
        this.notify(record, `${host.name} restarted`, `The agent could not be resumed. ${message} ${hint}`, 'resume');
      throw error;
    });
    if (state.restartedAt && (await isFirstShowing(this.engine.home, record.id, 'restart', state.restartedAt))) {
      const outcome = state.agentState === 'failed' ? `, and then failed: ${state.detail ?? ''}` : ', with its files.';
      this.notify(record, `${host.name} restarted`, `The agent in ${record.id} was resumed${outcome}`);
    }
    return state;
  }

  private async bringHome(record: SandboxRecord): Promise<void> {
    const notice = await this.returns.attempt(record.id);
    if (notice) this.notify(record, notice.title, notice.body, notice.offers);
  }

  private async runTasks(record: SandboxRecord, consents: readonly Consent[]): Promise<void> {
    const { engine } = this;
    const { id, repo, phase } = record;
    if (await isKept(engine.home, id)) {
      const { note, mergeCommand } = await revoke(engine, record);
      if (mergeCommand) this.notify(record, 'both sides did work', note);
      return;
    }
    if (phase === 'fetched' && this.returns.hasBegun(id)) return this.bringHome(record);
    if (phase !== 'away' || !repo) return this.returns.forget(id);
    const cached = (await readCachedState(engine.home, id))?.state;
    const hostConsents = consents.filter(({ host, fallback = [] }) => [host, ...fallback].includes(record.host));
    if (!cached) return;
    if (!cached.spec.automatic || hostConsents.length === 0) return this.checkForRestart(record, cached);
    if (this.handled.has(progressKey(cached)) && !cached.cutOff) return;

    const sandbox = await handleOf(engine, record);
    const wantsAutoReturn = async (): Promise<boolean> => {
      const commonDir = await commonGitDir(repo.root);
      return hostConsents.some((consent) => consent.commonDir === commonDir && consent.autoReturn);
    };
    let state = await sandbox.call('status', { id });
    // Only the sandbox's stopped VM knows whether the agent finished. The automatic return is worth waking it for.
    if (state.isOutdated && (await wantsAutoReturn())) state = await sandbox.call('status', { id }, { mayWake: true });
    state = await this.resume(sandbox, await cacheState(engine.home, state));
    await syncSandbox(engine, sandbox, state);
    const isUnderWay = state.agentState === 'working' || state.agentState === 'none';
    if (isUnderWay && !state.isOutdated) return;
    if (hostFacts(sandbox.host).billsUntilStopped) await refreshHost(engine, sandbox.host);
    if (isFinished(state) && (await wantsAutoReturn())) {
      // A terminal that follows a session brings it home itself. It may be closed before that, so this is tried again.
      if ((await followedSessionsIn(engine.home, id)).length > 0) return;
      await this.bringHome(record);
    }
    this.handled.add(progressKey(state));
  }

  private async checkForRestart(record: SandboxRecord, cached: WardenState): Promise<void> {
    const mayBeCutOff = cached.cutOff !== undefined || (isUp(cached) && cached.agentState === 'working');
    if (cached.spec.isolation === 'vm' || (!mayBeCutOff && !cached.restartedAt)) return;
    this.dueAt.set(record.id, this.engine.clock.now() + RESTART_CHECK_MS);
    const sandbox = await handleOf(this.engine, record);
    const state = mayBeCutOff
      ? await cacheState(this.engine.home, await sandbox.call('status', { id: record.id }))
      : cached;
    await this.resume(sandbox, state);
  }
}
