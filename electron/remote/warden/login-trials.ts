import type { AgentName } from '../../../shared/model/agents';
import type { LidhopError } from '../../../shared/model/errors';
import { isOnPlan } from '../../../shared/model/payment';
import { agentsOf } from '../../../shared/model/spec';
import { loginExpired, vendorUnreachable } from '../../../shared/rules/warden/plan-rules';
import { HOUR, MINUTE } from '../../../shared/text/quantities';
import { SerialQueue } from '../../system/async';
import { requireLogin } from '../logins';
import { requireStandby } from './preconditions';
import type { Warden } from './warden';

const SUCCESS_HOLDS_MS = HOUR;
const FAILURE_HOLDS_MS = MINUTE;

interface Trial {
  /** The trial is of this sandbox's handoff, and of the login as it was last changed then. */
  subject: string;
  holdsUntil: number;
  error?: LidhopError;
  hasEverWorked: boolean;
}

/**
 * A rehearsal's model is a stand-in, so a login is tried apart from it, with one real call from the sandbox. That takes no
 * lock and is never cut short: an agent that is killed as it refreshes the login loses it.
 */
export class LoginTrials {
  private readonly trials = new Map<AgentName, Trial>();
  private readonly queue = new SerialQueue();

  constructor(private readonly warden: Warden) {}

  async requireWorking(): Promise<void> {
    const { spec } = this.warden.state;
    if (isOnPlan(spec)) for (const agent of agentsOf(spec)) await this.queue.run(() => this.requireWorks(agent));
  }

  private async subjectFor(agent: AgentName): Promise<string> {
    const { state, paths } = this.warden;
    return `${state.createdAt} ${await requireLogin(paths.hostFolder, agent)}`;
  }

  private async requireWorks(agent: AgentName): Promise<void> {
    let trial = this.trials.get(agent);
    if (trial?.subject !== (await this.subjectFor(agent)) || this.warden.clock.now() >= trial.holdsUntil) {
      trial = await this.run(agent, trial?.hasEverWorked ?? false);
      this.trials.set(agent, trial);
    }
    if (trial.error) throw trial.error;
  }

  private async run(agent: AgentName, hadWorked: boolean): Promise<Trial> {
    const fault = await requireStandby(this.warden).keeper('tryLogin', { agent });
    // The trial itself may have refreshed the login.
    const subject = await this.subjectFor(agent);
    const now = this.warden.clock.now();
    // Only a login that works is told of its limit.
    if (!fault || fault.kind === 'limit') return { subject, holdsUntil: now + SUCCESS_HOLDS_MS, hasEverWorked: true };
    // A vendor that was reached before is having an outage, which a takeover would wait out.
    const unreachable = hadWorked ? undefined : vendorUnreachable(agent, fault.detail);
    const error = fault.kind === 'signed out' ? loginExpired(agent, fault.detail) : unreachable;
    return { subject, holdsUntil: now + FAILURE_HOLDS_MS, error, hasEverWorked: hadWorked };
  }
}
