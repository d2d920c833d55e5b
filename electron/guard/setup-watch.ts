import { stat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../agents/registry';
import type { Engine } from '../engine/engine';
import type { SessionsToMove } from '../engine/handoff/contents';
import { type SetupScope, setupsOf, withSetups } from '../engine/handoff/read-setups';
import type { Timer } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { unlessMissing } from '../system/files';

const POLL_MS = 5 * SECOND;
/** Reading a set-up runs git and walks folders. Between readings, only the main settings files are checked. */
const READ_EVERY_MS = MINUTE;

/** Changes when one of the sessions' main settings files does. */
async function settingsStamp(sessions: SessionsToMove): Promise<string> {
  const paths = new Set(sessions.flatMap(({ agent, place }) => AGENT_DEFINITIONS[agent].settingsFiles(place)));
  const files = await Promise.all(
    [...paths].map((path) => unlessMissing(stat(path)).catch(logIgnored(`check ${path}`))),
  );
  return files.map((file) => file && `${file.ctimeMs} ${file.size}`).join();
}

/** Notices a change in the sessions' hooks, MCP servers and settings. Their files are too scattered to be watched. */
export class SetupWatch {
  /** The set-up is no longer what `read` last returned. */
  hasChanged = false;
  private latest?: SessionsToMove;
  private lastReading = { at: 0, stamp: '' };
  private timer?: Timer;

  constructor(
    private readonly engine: Engine,
    private readonly scope: SetupScope,
    private readonly onChange: () => void,
  ) {}

  async read(sessions: SessionsToMove): Promise<SessionsToMove> {
    // This stays so if the reading fails.
    this.hasChanged = true;
    this.lastReading = { at: this.engine.clock.now(), stamp: await settingsStamp(sessions) };
    this.latest = await withSetups(this.engine, sessions, this.scope);
    this.hasChanged = false;
    return this.latest;
  }

  /** Only an armed standby has to keep up, since the set-up is read before each arming. */
  setPolling(isOn: boolean): void {
    if (isOn === (this.timer !== undefined) || this.scope.agreement === 'earlier release') return;
    this.timer?.cancel();
    this.timer = undefined;
    if (isOn) this.pollLater();
  }

  private pollLater(): void {
    const timer = this.engine.clock.after(POLL_MS, () => {
      void this.poll().then(() => {
        if (this.timer === timer) this.pollLater();
      });
    });
    this.timer = timer;
  }

  private async poll(): Promise<void> {
    const { latest, lastReading } = this;
    if (!latest || this.hasChanged) return;
    const at = this.engine.clock.now();
    const stamp = await settingsStamp(latest);
    if (stamp === lastReading.stamp && at - lastReading.at < READ_EVERY_MS) return;
    this.lastReading = { at, stamp };
    // A failure counts as a change, and the next `read` reports it.
    const now = await withSetups(this.engine, latest, this.scope).catch(logIgnored('read the agents’ set-up'));
    if (this.latest !== latest || (now && isDeepStrictEqual(setupsOf(now), setupsOf(latest)))) return;
    this.hasChanged = true;
    this.onChange();
  }
}
