import type { SandboxView } from '../../../shared/view/views';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import type { Engine } from '../engine';
import { withFallback } from './fallback';
import { handOff, type HandoffReporter } from './hand-off';
import { type HandoffRequest, planHandoff } from './plan';
import { type RehearsalReport, rehearseHandoff, type UserCommand } from './rehearse';

/** A front's part in a handoff or a rehearsal. The callbacks run once for each host that is tried. */
export interface HandoffCallbacks {
  watcher: HandoffReporter;
  beforePlanning?: () => void;
  /** Throws to call it off. Nothing has been sent or ended yet. */
  confirm: (preview: HandoffPreview) => Promise<void> | void;
}

/** A whole handoff: plans it, has it confirmed and carries it out, on the first host that can take it. */
export function runHandoff(engine: Engine, request: HandoffRequest, callbacks: HandoffCallbacks): Promise<SandboxView> {
  // The user chooses a session once, however many hosts are tried.
  let chosenSession: Pick<HandoffRequest, 'agent' | 'session'> = {};
  return withFallback(engine.home, request, async (attempt) => {
    callbacks.beforePlanning?.();
    const plan = await planHandoff(engine, { ...attempt, ...chosenSession });
    chosenSession = { agent: plan.preview.agent, session: plan.preview.sessionId ?? undefined };
    await callbacks.confirm(plan.preview);
    return handOff(engine, plan, callbacks.watcher);
  });
}

/** A whole rehearsal, in the same steps as `runHandoff`. `request` comes from `standingRequest`. */
export function runRehearsal(
  engine: Engine,
  request: HandoffRequest,
  command: UserCommand | undefined,
  callbacks: HandoffCallbacks,
): Promise<RehearsalReport> {
  return withFallback(engine.home, request, async (attempt) => {
    callbacks.beforePlanning?.();
    const plan = await planHandoff(engine, attempt);
    await callbacks.confirm(plan.preview);
    return rehearseHandoff(engine, plan, command, callbacks.watcher);
  });
}
