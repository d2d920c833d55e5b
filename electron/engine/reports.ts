// The morning report: which handoffs the app tells of after a wake, and what each of them did.
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { HOUR } from '../../shared/text/quantities';
import { isAtWork, type Report } from '../../shared/view/report';
import type { ChangeTotals } from '../../shared/view/review-views';
import type { SandboxView } from '../../shared/view/views';
import { readCachedState } from '../store/cached-state';
import { readRecord } from '../store/records';
import { readReport, saveReport, type StoredReport } from '../store/reports';
import { logIgnored } from '../system/debug-log';
import type { Engine } from './engine';
import { changesBetween, checkpointsOf } from './return/changes';
import { viewFor } from './sandboxes/view';

/** A terminal that follows a session may bring it home before the app has seen it away. */
const JUST_HOME_MS = HOUR;

export class Reports {
  /** By sandbox, the totals at the last checkpoint that was counted. */
  private readonly counted = new Map<string, { checkpoints: string; totals: ChangeTotals | undefined }>();
  /** The app's start counts as a wake, since the computer may have been off. */
  private hasWoken = true;

  constructor(private readonly engine: Engine) {}

  noteWake(): void {
    this.hasWoken = true;
  }

  async read(views: readonly SandboxView[]): Promise<Report[]> {
    const { hasWoken } = this;
    this.hasWoken = false;
    const reading = views.map((view) => this.reportOf(view, hasWoken).catch(logIgnored(`report on ${view.id}`)));
    return (await Promise.all(reading)).filter((report) => report !== undefined);
  }

  async dismiss({ view }: Report): Promise<void> {
    const status = isAtWork(view) ? 'dismissed early' : 'dismissed';
    await saveReport(this.engine.home, view.id, { createdAt: Date.parse(view.createdAt), status });
  }

  private isDue(
    view: SandboxView,
    record: SandboxRecord,
    stored: StoredReport | undefined,
    hasWoken: boolean,
  ): boolean {
    if (!view.handedOff) return false;
    const isAway = view.work === 'away';
    if (stored?.createdAt === Date.parse(view.createdAt))
      return hasWoken && isAway && stored.status === 'dismissed early';
    const isJustHome = (record.result?.at ?? 0) > this.engine.clock.now() - JUST_HOME_MS;
    return view.automatic ? isAway || isJustHome : hasWoken && isAway;
  }

  private async reportOf(view: SandboxView, hasWoken: boolean): Promise<Report | undefined> {
    const { engine } = this;
    const { id } = view;
    const [record, earlier] = await Promise.all([readRecord(engine.home, id), readReport(engine.home, id)]);
    if (!record?.repo) return undefined;
    const createdAt = Date.parse(view.createdAt);
    const isDue = this.isDue(view, record, earlier, hasWoken);
    const stored: StoredReport | undefined = isDue ? { createdAt, status: 'shown' } : earlier;
    if (stored?.status !== 'shown') return undefined;
    if (isDue) await saveReport(engine.home, id, stored);

    const isReused = stored.createdAt !== createdAt || (stored.home !== undefined && record.result === null);
    if (isReused) return stored.home && view.work === 'home' ? this.savedReport(record, stored.home) : undefined;
    const changes = (await this.totalsOf(record)) ?? stored.home?.changes ?? null;
    const cached = view.work === 'home' && !stored.home && (await readCachedState(engine.home, id));
    if (cached && cached.state.createdAt === createdAt)
      await saveReport(engine.home, id, {
        ...stored,
        home: { state: cached.state, changes, conflicts: record.conflicts },
      });
    return { view, changes, isCurrent: true };
  }

  private async savedReport(record: SandboxRecord, saved: NonNullable<StoredReport['home']>): Promise<Report> {
    const { state, changes, conflicts } = saved;
    const asItWas: SandboxRecord = { ...record, phase: 'home', result: null, conflicts };
    return { view: await viewFor(this.engine, asItWas, { state, seenAt: state.updatedAt }), changes, isCurrent: false };
  }

  private async totalsOf(record: SandboxRecord): Promise<ChangeTotals | null> {
    const pair = await checkpointsOf(this.engine, record);
    if (!pair || !record.repo) return null;
    const checkpoints = `${pair.base} ${pair.latest}`;
    if (this.counted.get(record.id)?.checkpoints !== checkpoints) {
      const changes = await changesBetween(this.engine, record.repo, pair).catch(
        logIgnored(`count what ${record.id} changed`),
      );
      this.counted.set(record.id, { checkpoints, totals: changes?.totals });
    }
    return this.counted.get(record.id)?.totals ?? null;
  }
}
