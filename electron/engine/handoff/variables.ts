// The values of the variables that a sandbox is given.
import { LidhopError } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { movedSessions, type Spec } from '../../../shared/model/spec';
import type { Engine } from '../engine';
import { laptopPlaceOf } from '../sessions';
import { mainRepoOf, type SessionToMove } from './contents';
import { agreementOf, type SetupScope, setupsOf, withSetups } from './read-setups';

interface Values {
  variables: Record<string, string>;
  /** The names that have no value now. */
  unset: string[];
}

/** The named variables whose values are in an agent's settings, so that the environment needn't have them. */
export const settingsVariablesOf = (sessions: readonly SessionToMove[]): string[] => [
  ...new Set(setupsOf(sessions).flatMap(({ providedVariables }) => providedVariables)),
];

function valuesOf(names: readonly string[], sessions: readonly SessionToMove[]): Values {
  const variables: Record<string, string> = {};
  const inSettings = settingsVariablesOf(sessions);
  const unset: string[] = [];
  for (const name of names) {
    const value = process.env[name];
    if (value !== undefined) variables[name] = value;
    else if (!inSettings.includes(name)) unset.push(name);
  }
  for (const { secrets } of setupsOf(sessions)) Object.assign(variables, secrets);
  return { variables, unset };
}

/** The variables that the user named, from the environment or from the agents' own settings. */
export function variablesFor(scope: SetupScope, sessions: readonly SessionToMove[]): Record<string, string> {
  const { variables, unset } = valuesOf(scope.namedVariables, sessions);
  const name = unset.find((each) => !agreementOf(scope)?.settingsVariables.includes(each));
  if (name) throw new LidhopError('usage', `The variable ${name} is not set here.`, `Export ${name}, or leave it out.`);
  return variables;
}

/** No value is stored on the laptop, so a sandbox that replaces a lost one gets those that the variables have now. */
export async function variablesToRecover(
  engine: Engine,
  { variables: namedVariables }: SandboxRecord,
  root: string,
  spec: Spec,
): Promise<Values> {
  const [first, ...others] = movedSessions(spec).map((session) => ({
    agent: session.agent,
    place: laptopPlaceOf(session, root, session.sessionId ?? ''),
  }));
  if (!first || !spec.agentSetup || namedVariables.length === 0) return valuesOf(namedVariables, []);
  const scope = { mainRepo: await mainRepoOf(root), namedVariables, network: spec.network };
  return valuesOf(namedVariables, await withSetups(engine, [first, ...others], scope));
}
