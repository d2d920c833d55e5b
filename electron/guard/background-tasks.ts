import { join } from 'node:path';
import { hasCode, isOutOfReach, reportOf } from '../../shared/model/errors';
import { baseName } from '../../shared/model/repo-path';
import { isUp, latestCheckpoint, type WardenState } from '../../shared/model/warden-state';
import { backoffMs } from '../../shared/rules/backoff';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { Notice } from '../../shared/view/notice';
import { commonGitDir } from '../checkpoint/git/queries';
import type { Engine } from '../engine/engine';
import { revoke } from '../engine/ownership/keep';
import { handleOf, type SandboxHandle } from '../engine/sandboxes/find';
import { refreshHost } from '../engine/sandboxes/list';
import { resumeIfCutOff } from '../engine/sandboxes/restart';
import { keepUp } from '../engine/sandboxes/watch';
import type { Consent } from '../store/consents';
import { isKept } from '../store/fence';
import { log } from '../store/log';
import { cacheState, readCachedState, type SandboxRecord } from '../store/records';
import { isFirstShowing } from '../store/shown-notices';
import { lstatIfExists } from '../system/files';
import { AutoReturn } from './auto-return';

const FIRST_RETRY_MS = 4 * SECOND;
const SLOWEST_RETRY_MS = 10 * MINUTE;
/** For a sandbox that was handed off by command, which is looked at only in case its host has restarted. */
const MANUAL_LOOK_MS = 5 * SECOND;

const markOf = (state: WardenState): string => `${state.spec.id} ${state.state} ${latestCheckpoint(state) ?? ''}`;

/**
 * What the guard owes sandboxes that have a session: word that the user kept it, a pull, the resume after a restart, and
 * the automatic return.
 */
export class BackgroundTasks {
  private readonly underWay = new Set<string>();
  /** Finished work is offered to the repo once. */
  private readonly tried = new Set<string>();
  private readonly failures = new Map<string, number>();
  private readonly dueAt = new Map<string, number>();
  private readonly returns: AutoReturn;

  constructor(
    private readonly engine: Engine,
    private readonly onNotice: (notice: Notice) => void,
  ) {
    this.returns = new AutoReturn(engine);
  }

  /** Changes when the user has done something that may mend a repo's problem. */
  async stamp(records: readonly SandboxRecord[]): Promise<unknown[]> {
    const { home } = this.engine;
    const files = ['keys.json', 'settings.json', 'hosts.json'].map(
      async (name) => (await lstatIfExists(join(home, name)))?.mtimeMs,
    );
    return Promise.all([...files, ...records.map(({ id }) => isKept(home, id))]);
  }

  run(records: readonly SandboxRecord[], consents: readonly Consent[]): void {
    const isDue = (id: string): boolean => !this.underWay.has(id) && (this.dueAt.get(id) ?? 0) <= Date.now();
    for (const record of records.filter(({ id, repo }) => repo && isDue(id))) {
      this.underWay.add(record.id);
      void this.attend(record, consents)
        .then(() => this.failures.delete(record.id))
        .catch((error: unknown) => this.postpone(record, error))
        .finally(() => this.underWay.delete(record.id));
    }
  }

  private tell({ id, repo }: SandboxRecord, title: string, body: string, offers: Notice['offers'] = null): void {
    this.onNotice({ title: `${baseName(repo?.root ?? '')}: ${title}`, body, sandbox: id, offers });
  }

  /** A host that is out of reach shows as that, and is asked again at the next look. */
  private postpone(record: SandboxRecord, error: unknown): void {
    if (isOutOfReach(error) || hasCode(error, 'busy', 'cancelled')) return;
    const { id } = record;
    const failures = (this.failures.get(id) ?? 0) + 1;
    const { code, message, hint } = reportOf(error);
    this.failures.set(id, failures);
    this.dueAt.set(id, Date.now() + backoffMs(failures, FIRST_RETRY_MS, SLOWEST_RETRY_MS));
    log(this.engine.home, `guard: ${id}: [${code}] ${message}`);
    if (failures === 1 && this.returns.hasBegun(id))
      this.tell(record, 'the work did not come home', `${message} ${hint} Lidhop tries again.`, 'bringBack');
  }

  private async resume(found: SandboxHandle, seen: WardenState): Promise<WardenState> {
    const { record, host } = found;
    const state = await resumeIfCutOff(this.engine, found, seen).catch((error: unknown) => {
      const { message, hint } = reportOf(error);
      if (!isOutOfReach(error) && !this.failures.has(record.id))
        this.tell(record, `${host.name} restarted`, `The agent could not be resumed. ${message} ${hint}`, 'resume');
      throw error;
    });
    if (state.restartedAt && (await isFirstShowing(this.engine.home, record.id, 'restart', state.restartedAt))) {
      const news = state.agentState === 'failed' ? `, and then failed: ${state.detail ?? ''}` : ', with its files.';
      this.tell(record, `${host.name} restarted`, `The agent in ${record.id} was resumed${news}`);
    }
    return state;
  }

  private async bringHome(record: SandboxRecord): Promise<void> {
    const { title, body, offers } = await this.returns.attempt(record.id);
    this.tell(record, title, body, offers);
  }

  private async attend(record: SandboxRecord, consents: readonly Consent[]): Promise<void> {
    const { engine } = this;
    const { id, repo, phase } = record;
    if (await isKept(engine.home, id)) {
      const { note, branch } = await revoke(engine, record);
      return void (branch && this.tell(record, 'both sides did work', note));
    }
    if (phase === 'fetched' && this.returns.hasBegun(id)) return this.bringHome(record);
    if (phase !== 'away' || !repo) return this.returns.forget(id);
    const seen = (await readCachedState(engine.home, id))?.state;
    const agreed = consents.filter(({ host, fallback = [] }) => [host, ...fallback].includes(record.host));
    if (!seen) return;
    if (!seen.spec.automatic || agreed.length === 0) return this.lookForRestart(record, seen);
    if (this.tried.has(markOf(seen)) && !seen.cutOff) return;

    const found = await handleOf(engine, record);
    const returnsItself = async (): Promise<boolean> => {
      const family = await commonGitDir(repo.root);
      return agreed.some((consent) => consent.family === family && consent.autoReturn);
    };
    let state = await found.call('status', { id });
    // Only its VM knows whether the agent finished, and the user has asked for finished work to come home.
    if (state.isOutdated && (await returnsItself())) state = await found.call('status', { id }, { mayWake: true });
    state = await this.resume(found, await cacheState(engine.home, state));
    await keepUp(engine, found, state);
    const isUnderWay = state.agentState === 'working' || state.agentState === 'none' || state.interactive;
    if (isUnderWay && !state.isOutdated) return;
    if (found.host.kind === 'cloud') await refreshHost(engine, found.host);
    if (state.agentState === 'done' && (await returnsItself())) await this.bringHome(record);
    this.tried.add(markOf(state));
  }

  private async lookForRestart(record: SandboxRecord, seen: WardenState): Promise<void> {
    const mayBeCutOff = seen.cutOff !== undefined || (isUp(seen) && seen.agentState === 'working');
    if (seen.spec.isolation === 'vm' || (!mayBeCutOff && !seen.restartedAt)) return;
    this.dueAt.set(record.id, Date.now() + MANUAL_LOOK_MS);
    const found = await handleOf(this.engine, record);
    const state = mayBeCutOff
      ? await cacheState(this.engine.home, await found.call('status', { id: record.id }))
      : seen;
    await this.resume(found, state);
  }
}
