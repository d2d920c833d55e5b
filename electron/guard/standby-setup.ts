import type { WardenState } from '../../shared/model/warden-state';
import { withLifecycle } from '../../shared/rules/devcontainer/settings';
import { MINUTE } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import type { HandoffPlan } from '../engine/handoff/plan';
import { setupFor } from '../engine/handoff/repo-terms';
import { readRepoFile } from '../store/settings';
import type { Lease } from './lease';
import type { StandbySync } from './standby-sync';

/** A failed set-up is run again after this long, since what it lacked may have been installed on the host. */
const RETRY_MS = 15 * MINUTE;

/** A standby's set-up command: what it is, and when it is run. */
export class StandbySetup {
  /** Finding the script means searching the repo's folders, which is too slow to do at every edit. */
  private last?: { inputs: string; script: string | null };
  private ranAt: number;

  constructor(
    private readonly engine: Engine,
    private readonly plan: HandoffPlan,
    private readonly lease: Lease,
    private readonly sync: StandbySync,
  ) {
    this.ranAt = engine.clock.now();
  }

  /** Unless `afresh`, a changed lockfile counts only once the standby has been sent it. */
  async script(afresh = false): Promise<string | null> {
    const { contents, spec } = this.plan;
    const inputs = this.sync.setupKey(String((await readRepoFile(contents.repo.root)).setup));
    if (afresh || this.last?.inputs !== inputs) {
      const setup = await setupFor(contents.repo.root);
      this.last = { inputs, script: withLifecycle(spec.devcontainer, setup?.script ?? null) };
    }
    return this.last.script;
  }

  /** A running set-up would be in a takeover's way, so an armed standby puts it off until the agent is next idle. */
  isDue(script: string, isWorking: boolean): boolean {
    const last = this.lease.state?.setup;
    const isWorthRepeating = last?.ok === false && !isWorking && this.engine.clock.now() - this.ranAt > RETRY_MS;
    return this.lease.isReleased && (last?.key !== this.sync.setupKey(script) || isWorthRepeating);
  }

  async run(id: string, script: string): Promise<WardenState> {
    const state = await this.engine.hosts.to(this.plan.host)('setUp', { id, script, key: this.sync.setupKey(script) });
    this.ranAt = this.engine.clock.now();
    return state;
  }

  /** A set-up that failed doesn't stop a takeover. */
  get warnings(): string[] {
    const last = this.lease.state?.setup;
    if (last?.ok !== false) return [];
    const lastLines = last.output.split('\n').slice(-3).join(' ').slice(-300);
    return [`The set-up failed, so the agent may have to install what it needs: ${lastLines}`];
  }
}
