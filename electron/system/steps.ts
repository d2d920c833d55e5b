import { channel } from 'node:diagnostics_channel';

/** The points between which a handoff or a return changes something. It must survive any fault at each of them. */
export const STEPS = {
  handoff: ['recorded', 'created', 'prepared', 'filled', 'local agent ended', 'going', 'gone'],
  return: ['agent ended', 'fetched', 'released', 'session home', 'entry saved', 'files written', 'verified'],
  cloud: ['secret set', 'VM created'],
  /** For the benchmark. */
  guard: ['checkpoint begun', 'checkpoint acknowledged', 'sleep announced', 'sleep acknowledged'],
} as const;

const steps = channel('lidhop:step');

/** Announces a step to whoever is tracing, such as the tests' fault sweep. */
export function markStepReached<Operation extends keyof typeof STEPS>(
  operation: Operation,
  step: (typeof STEPS)[Operation][number],
): void {
  steps.publish(`${operation}: ${step}`);
}
