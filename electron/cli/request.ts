import { resolve } from 'node:path';
import { AGENT_TITLES, AGENTS } from '../../shared/model/agents';
import { parseChoice, parseTerms } from '../../shared/model/terms';
import { formatDuration } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/views';
import type { HandoffRequest } from '../engine/handoff/plan';
import type { Context } from './context';
import type { HandoffFlags } from './flags';
import { askWhich, askYesNo, canAsk } from './questions';

function describeSession({ agent, id, activity, updatedAt }: SessionView): string {
  return `${AGENT_TITLES[agent]} ${id.slice(0, 8)}…${id.slice(-4)}, ${activity ?? 'not open'}, active ${formatDuration(Date.now() - updatedAt)} ago`;
}

/** What the flags of `handoff`, `run` and `auto on` ask for. */
export function requestOf({ cwd }: Context, flags: HandoffFlags): HandoffRequest {
  const mayAsk = canAsk() && !flags.yes && !flags.dryRun;
  const include = flags.include?.map((path) => (path.startsWith('~/') ? path : resolve(cwd, path)));
  return {
    cwd,
    agent: flags.agent === undefined ? undefined : parseChoice(AGENTS, 'known agent', flags.agent),
    session: flags.session,
    prompt: flags.prompt,
    host: flags.host,
    terms: parseTerms({ ...flags, include }),
    chooseSession: canAsk() ? (sessions) => askWhich('Which session?', sessions, describeSession) : undefined,
    // --yes is not enough: a script that hands off a repo it has just cloned has not seen what the repo asks for.
    trustRepo: async (wider) =>
      flags.trustRepo ??
      (mayAsk && askYesNo(`This repo’s .lidhop.json asks for ${wider.join('; ')}. Grant that?`, false)),
  };
}
