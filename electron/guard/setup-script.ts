import { withLifecycle } from '../../shared/rules/devcontainer/settings';
import type { HandoffPlan } from '../engine/handoff/plan';
import { setupFor } from '../engine/handoff/repo-terms';
import { readRepoFile } from '../store/settings';
import type { StandbySync } from './standby-sync';

/** A standby's set-up command. Finding it means searching the repo's folders, which is too slow to do at every edit. */
export class SetupScript {
  private last?: { inputs: string; script: string | null };

  constructor(
    private readonly plan: HandoffPlan,
    private readonly sync: StandbySync,
  ) {}

  /** Unless `afresh`, a changed lockfile counts only once the standby has been sent it. */
  async read(afresh = false): Promise<string | null> {
    const { contents, spec } = this.plan;
    const inputs = this.sync.setupKey(String((await readRepoFile(contents.repo.root)).setup));
    if (afresh || this.last?.inputs !== inputs) {
      const setup = await setupFor(contents.repo.root);
      this.last = { inputs, script: withLifecycle(spec.devcontainer, setup?.script ?? null) };
    }
    return this.last.script;
  }
}
