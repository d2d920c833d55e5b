import { LidhopError } from '../../../shared/model/errors';
import type { SessionToMove } from './contents';
import { setupsOf } from './read-setups';

/** The values of the variables that the user named, from the environment or from the agents' own settings. */
export function variablesFor(names: readonly string[], sessions: readonly SessionToMove[]): Record<string, string> {
  const setups = setupsOf(sessions);
  const variables: Record<string, string> = {};
  for (const name of names) {
    const value = process.env[name];
    if (value !== undefined) variables[name] = value;
    else if (!setups.some(({ providedVariables }) => providedVariables.includes(name)))
      throw new LidhopError('usage', `The variable ${name} is not set here.`, `Export ${name}, or leave it out.`);
  }
  for (const { secrets } of setups) Object.assign(variables, secrets);
  return variables;
}
