import { join } from 'node:path';
import { LidhopError } from '../../../shared/errors';
import type { Notice } from '../../../shared/notice';
import { plural } from '../../../shared/quantities';
import { baseName } from '../../../shared/repo-path';
import { latestCheckpoint } from '../../../shared/warden-state';
import { familyOf } from '../../git/queries';
import { ignore } from '../../system/async';
import { lstatIfExists } from '../../system/files';
import type { Engine } from '../engine';
import { bringBack, type ReturnRequest } from '../return/bring-back';
import { reach } from '../sandboxes/find';
import { refreshHost } from '../sandboxes/list';
import { keepUp } from '../sandboxes/watch';
import type { Consent } from '../store/consents';
import { isKept } from '../store/fence';
import { readSeen, type SandboxRecord, saveSeen } from '../store/records';
import { revoke } from './keep';

/** What the guard owes sandboxes that have a session: word that the user kept it, a pull, and the automatic return. */
export class Errands {
  private readonly underWay = new Set<string>();
  /** Finished work is offered to the repo once. */
  private readonly tried = new Set<string>();

  constructor(
    private readonly engine: Engine,
    private readonly onNotice: (notice: Notice) => void,
  ) {}

  /** Changes when the user has done something that may mend a repo's problem. */
  async stamp(records: readonly SandboxRecord[]): Promise<unknown[]> {
    const { home } = this.engine;
    const files = ['keys.json', 'settings.json', 'hosts.json'].map(
      async (name) => (await lstatIfExists(join(home, name)))?.mtimeMs,
    );
    return Promise.all([...files, ...records.map(({ id }) => isKept(home, id))]);
  }

  run(records: readonly SandboxRecord[], consents: readonly Consent[]): void {
    for (const record of records.filter(({ id, repo }) => repo && !this.underWay.has(id))) {
      this.underWay.add(record.id);
      void this.attend(record, consents)
        .catch(ignore)
        .finally(() => this.underWay.delete(record.id));
    }
  }

  private async attend(record: SandboxRecord, consents: readonly Consent[]): Promise<void> {
    const { engine } = this;
    const { id, repo, phase } = record;
    const tell = (title: string, body: string): void =>
      this.onNotice({ title: `${baseName(repo?.root ?? '')}: ${title}`, body, sandbox: id, offers: null });
    if (await isKept(engine.home, id)) {
      const { note, branch } = await revoke(engine, record);
      return void (branch && tell('both sides did work', note));
    }
    const agreed = consents.filter(({ host, fallback = [] }) => [host, ...fallback].includes(record.host));
    if (phase !== 'away' || !repo || agreed.length === 0) return;
    const seen = await readSeen(engine.home, id);
    if (
      !seen?.state.spec.automatic ||
      this.tried.has(`${id} ${seen.state.state} ${latestCheckpoint(seen.state) ?? ''}`)
    )
      return;
    const found = await reach(engine, record);
    const returnsItself = async (): Promise<boolean> => {
      const family = await familyOf(repo.root);
      return agreed.some((consent) => consent.family === family && consent.autoReturn);
    };
    let state = await found.call('status', { id });
    // Only its VM knows whether the agent finished, and the user has asked for finished work to come home.
    if (state.isOutdated && (await returnsItself())) state = await found.call('status', { id }, { mayWake: true });
    await keepUp(engine, found, await saveSeen(engine.home, state));
    const isUnderWay = state.agentState === 'working' || state.agentState === 'none' || state.interactive;
    if (isUnderWay && !state.isOutdated) return;
    if (found.host.kind === 'cloud') await refreshHost(engine, found.host);
    if (state.agentState === 'done' && (await returnsItself())) {
      const files = await this.returnIfPlain(id);
      if (files !== undefined)
        tell('the work is home', `${id} changed ${plural(files, 'file')}. ${state.summary ?? ''}`);
    }
    this.tried.add(`${id} ${state.state} ${latestCheckpoint(state) ?? ''}`);
  }

  /** Anything that would need a question, or a merge, is left for the user. Returns how many files came home. */
  private async returnIfPlain(id: string): Promise<number | undefined> {
    const request: ReturnRequest = {
      id,
      cwd: '/',
      strategy: 'plain',
      progress: ignore,
      confirm: () => Promise.reject(new LidhopError('needs_confirmation', 'The return has a warning.')),
    };
    const preview = await bringBack(this.engine, { ...request, dryRun: true });
    if (!preview.applied || preview.warnings.length > 0) return undefined;
    const result = await bringBack(this.engine, request);
    return result.applied ? result.files.length : undefined;
  }
}
