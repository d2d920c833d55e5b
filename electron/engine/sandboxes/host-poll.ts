import { type Host, hostFacts } from '../../../shared/model/host';
import { isUp } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { SECOND } from '../../../shared/text/quantities';
import { cacheState, readCachedState } from '../../store/cached-state';
import { queueMessage } from '../../store/messages';
import { allRecords } from '../../store/records';
import { withTimeout } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { handleOf } from './find';
import { refreshAll } from './list';
import { syncSandbox } from './watch';

const HOST_TIMEOUT_MS = 10 * SECOND;

/** Asks the hosts again and again, for a front that stays open. */
export class HostPoll {
  /** By name, the hosts that did not answer, and why. */
  failures: ReadonlyMap<string, string> = new Map();
  /** Only for hosts that limit how often they are listed. */
  private readonly listedAt = new Map<string, number>();
  private readonly shownNotices = new Set<string>();

  constructor(private readonly engine: Engine) {}

  /** Also pulls each sandbox's latest checkpoint. Returns whether anything there can change by itself. */
  async ask(): Promise<boolean> {
    const { engine } = this;
    await this.askRunningVms();
    await this.list();
    let isAnyUp = false;
    for (const record of (await allRecords(engine.home)).filter(isAway)) {
      const cached = await readCachedState(engine.home, record.id);
      if (cached && record.phase === 'away' && !this.failures.has(record.host))
        await syncSandbox(engine, await handleOf(engine, record), cached.state);
      isAnyUp ||= record.phase !== 'away' || !cached || isUp(cached.state) || this.failures.has(record.host);
    }
    for (const body of await engine.hosts.takeNotices()) {
      if (!this.shownNotices.has(body)) await queueMessage(engine.home, { title: 'In the cloud', body });
      this.shownNotices.add(body);
    }
    return isAnyUp;
  }

  /**
   * Between listings, asks each running VM over the link that is open to it. A listing is what stops a VM, so one is due
   * as soon as an agent is seen to finish.
   */
  private async askRunningVms(): Promise<void> {
    const { engine, listedAt } = this;
    for (const record of await allRecords(engine.home)) {
      const { id, host, phase } = record;
      const cached = phase === 'away' && listedAt.has(host) && (await readCachedState(engine.home, id));
      if (!cached || cached.state.state !== 'running' || this.failures.has(host)) continue;
      const asking = handleOf(engine, record).then(({ call }) => call('status', { id }));
      const state = await withTimeout(asking, HOST_TIMEOUT_MS, () => new Error('It is too slow.'), engine.clock).catch(
        logIgnored(`ask ${id} for its state`),
      );
      if (state) await cacheState(engine.home, state);
      if (state?.state !== 'running' || state.agentState !== cached.state.agentState) listedAt.set(host, 0);
    }
  }

  private async list(): Promise<void> {
    const skipped: string[] = [];
    const isDue = (host: Host): boolean => {
      const { name } = host;
      const { minListIntervalMs } = hostFacts(host);
      if (minListIntervalMs === 0) return true;
      const isFresh = this.engine.clock.now() - (this.listedAt.get(name) ?? 0) < minListIntervalMs;
      if (isFresh) skipped.push(name);
      else this.listedAt.set(name, this.engine.clock.now());
      return !isFresh;
    };
    const failures = await refreshAll(this.engine, HOST_TIMEOUT_MS, isDue);
    this.failures = new Map([...[...this.failures].filter(([name]) => skipped.includes(name)), ...failures]);
  }
}
