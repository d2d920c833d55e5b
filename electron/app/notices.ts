import { randomUUID } from 'node:crypto';
import { SECOND } from '../../shared/text/quantities';
import type { AppState } from '../../shared/protocol/app-api';
import { standingNotices } from '../../shared/view/app-status';
import { canOffer, type ListedNotice, type Notice, OFFERS } from '../../shared/view/notice';
import type { SandboxView } from '../../shared/view/views';
import { readNotices, saveNotices, type StoredNotices } from '../engine';
import { logIgnored } from '../system/debug-log';

const MOST_KEPT = 100;
/** A longer time between two updates is taken for sleep. */
const LONGEST_GAP_MS = 5 * SECOND;

/** What the user has yet to read. A notice that follows from the state goes when it stops being true. */
export class NoticeList {
  private stored?: StoredNotices;
  private savedText = '';
  private arrived: StoredNotices['happened'] = [];
  private readKeys = new Set<string>();
  /** The sandboxes whose work was away at the last update. Undefined before the first, whose notices are not announced. */
  private previouslyAway?: Set<string>;
  /** For how long each standing notice has been true while this computer was awake. */
  private ages = { at: 0, byKey: new Map<string, number>() };

  constructor(private readonly home: string) {}

  /** For something that happened once. It is listed from the next update on. */
  add(notice: Notice, at: number): string {
    const key = randomUUID();
    this.arrived.push({ ...notice, key, at });
    return key;
  }

  markRead(keys: readonly string[]): void {
    for (const key of keys) this.readKeys.add(key);
  }

  /** Returns the unread notices, newest first, and the ones to announce because they have just become true. */
  async update(state: AppState, now: number): Promise<{ unread: ListedNotice[]; toAnnounce: Notice[] }> {
    const earlier = this.stored ?? (await readNotices(this.home));
    const { arrived, readKeys, previouslyAway } = this;
    const viewOf = (id: string | null): SandboxView | undefined => state.sandboxes.find((view) => view.id === id);
    const withWorkingOffer = (notice: StoredNotices['happened'][number]): ListedNotice => {
      const view = viewOf(notice.sandbox);
      return {
        ...notice,
        offers: OFFERS.find((name) => name === notice.offers && view && canOffer(name, view)) ?? null,
      };
    };
    // One that asks for something is over once that can't be done, unless that is only for want of a connection.
    const isStillOpen = (notice: StoredNotices['happened'][number]): boolean =>
      notice.offers === null ||
      withWorkingOffer(notice).offers !== null ||
      viewOf(notice.sandbox)?.state === 'unreachable';

    const standing = this.pastTheirGrace(standingNotices(state, now), now).map(([key, notice]) => {
      const { at = now, isRead = false } = earlier.standing[key] ?? {};
      return { notice: { ...notice, key, at }, isRead: isRead || readKeys.has(key) };
    });
    const happened = [...earlier.happened.filter(isStillOpen), ...arrived].filter(({ key }) => !readKeys.has(key));
    this.arrived = [];
    this.readKeys = new Set();
    this.previouslyAway = new Set(state.sandboxes.filter(({ work }) => work === 'away').map(({ id }) => id));
    this.stored = {
      standing: Object.fromEntries(standing.map(({ notice: { key, at }, isRead }) => [key, { at, isRead }])),
      happened: happened.slice(-MOST_KEPT),
    };
    await this.save(this.stored);

    // When an automatic sandbox takes over, the guard announces that itself, along with the state that it is in.
    const isNews = ({ key, sandbox }: ListedNotice): boolean =>
      previouslyAway !== undefined &&
      !(key in earlier.standing) &&
      !(viewOf(sandbox)?.automatic && !previouslyAway.has(sandbox ?? ''));
    const unread = standing.filter(({ isRead }) => !isRead).map(({ notice }) => notice);
    return {
      unread: [...unread, ...this.stored.happened].map(withWorkingOffer).sort((a, b) => b.at - a.at),
      toAnnounce: unread.filter(isNews),
    };
  }

  private pastTheirGrace(standing: Map<string, Notice>, now: number): [string, Notice][] {
    const passedMs = Math.min(now - this.ages.at, LONGEST_GAP_MS);
    const byKey = new Map([...standing.keys()].map((key) => [key, (this.ages.byKey.get(key) ?? -passedMs) + passedMs]));
    this.ages = { at: now, byKey };
    return [...standing].filter(([key, { graceMs = -Infinity }]) => (byKey.get(key) ?? 0) >= graceMs);
  }

  private async save(notices: StoredNotices): Promise<void> {
    const text = JSON.stringify(notices);
    if (text === this.savedText) return;
    this.savedText = text;
    await saveNotices(this.home, notices).catch(logIgnored('save which notices have been read'));
  }
}
