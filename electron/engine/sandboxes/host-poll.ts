import { type Host, hostFacts } from '../../../shared/model/host';
import { isUp } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { SECOND } from '../../../shared/text/quantities';
import { cacheState, readCachedState } from '../../store/cached-state';
import { leaveMessage } from '../../store/messages';
import { allRecords } from '../../store/records';
import { ignore, withTimeout } from '../../system/async';
import type { Engine } from '../engine';
import { handleOf } from './find';
import { refreshAll } from './list';
import { keepUp } from './watch';

const HOST_PATIENCE_MS = 10 * SECOND;

/** Asks the hosts again and again, for a front that stays open. */
export class HostPoll {
  /** Why each host that failed did. */
  failures: ReadonlyMap<string, string> = new Map();
  private readonly cloudsListedAt = new Map<string, number>();
  private readonly told = new Set<string>();

  constructor(private readonly engine: Engine) {}

  /** Also pulls each sandbox's latest checkpoint. Returns whether anything there can change by itself. */
  async ask(): Promise<boolean> {
    const { engine } = this;
    await this.askRunningVms();
    await this.list();
    let isAnyUp = false;
    for (const record of (await allRecords(engine.home)).filter(isAway)) {
      const seen = await readCachedState(engine.home, record.id);
      if (seen && record.phase === 'away' && !this.failures.has(record.host))
        await keepUp(engine, await handleOf(engine, record), seen.state);
      isAnyUp ||= record.phase !== 'away' || !seen || isUp(seen.state) || this.failures.has(record.host);
    }
    for (const body of await engine.hosts.takeNotices()) {
      if (!this.told.has(body)) await leaveMessage(engine.home, { title: 'In the cloud', body });
      this.told.add(body);
    }
    return isAnyUp;
  }

  /** A listing is what stops a VM, so one is due as soon as an agent is seen to finish. */
  private async askRunningVms(): Promise<void> {
    const { engine, cloudsListedAt } = this;
    for (const record of await allRecords(engine.home)) {
      const { id, host, phase } = record;
      const seen = phase === 'away' && cloudsListedAt.has(host) && (await readCachedState(engine.home, id));
      if (!seen || seen.state.state !== 'running' || this.failures.has(host)) continue;
      const asking = handleOf(engine, record).then(({ call }) => call('status', { id }));
      const state = await withTimeout(asking, HOST_PATIENCE_MS, () => new Error('too slow')).catch(ignore);
      if (state) await cacheState(engine.home, state);
      if (state?.state !== 'running' || state.agentState !== seen.state.agentState) cloudsListedAt.set(host, 0);
    }
  }

  private async list(): Promise<void> {
    const skipped: string[] = [];
    const isDue = (host: Host): boolean => {
      const { name } = host;
      const { minListIntervalMs } = hostFacts(host);
      if (minListIntervalMs === 0) return true;
      const isFresh = Date.now() - (this.cloudsListedAt.get(name) ?? 0) < minListIntervalMs;
      if (isFresh) skipped.push(name);
      else this.cloudsListedAt.set(name, Date.now());
      return !isFresh;
    };
    const failures = await refreshAll(this.engine, HOST_PATIENCE_MS, isDue);
    this.failures = new Map([...[...this.failures].filter(([name]) => skipped.includes(name)), ...failures]);
  }
}
