import { resolve } from 'node:path';
import { AGENT_TITLES, AGENTS } from '../../shared/model/agents';
import { parseChoice, parseTerms } from '../../shared/model/terms';
import { formatDuration } from '../../shared/text/quantities';
import { shortSessionId } from '../../shared/view/short-forms';
import type { SessionView } from '../../shared/view/handoff-views';
import type { HandoffRequest } from '../engine';
import type { Context } from './context';
import type { HandoffFlags } from './flags';
import { askToChoose, askYesNo, canAsk } from './questions';

function describeSession({ agent, id, activity, updatedAt }: SessionView): string {
  return `${AGENT_TITLES[agent]} ${shortSessionId(id)}, ${activity ?? 'not open'}, active ${formatDuration(Date.now() - updatedAt)} ago`;
}

/** What the flags of `handoff`, `run`, `rehearse` and `auto on` ask for. */
export function handoffRequestOf({ cwd }: Context, flags: HandoffFlags): HandoffRequest {
  const mayAsk = canAsk() && !flags.yes && !flags.dryRun;
  const include = flags.include?.map((path) => (path.startsWith('~/') ? path : resolve(cwd, path)));
  return {
    cwd,
    agent: flags.agent === undefined ? undefined : parseChoice(AGENTS, 'known agent', flags.agent),
    session: flags.session,
    only: (['session', 'agent'] as const).find((name) => flags[name] !== undefined),
    prompt: flags.prompt,
    host: flags.host,
    terms: parseTerms({ ...flags, include }),
    chooseSession: canAsk() ? (sessions) => askToChoose('Which session?', sessions, describeSession) : undefined,
    // --yes is not enough: a script that hands off a repo it has just cloned has not seen what the repo asks for.
    trustRepo: async (extras) =>
      flags.trustRepo ??
      (mayAsk && askYesNo(`This repo’s .lidhop.json asks for ${extras.join('; ')}. Grant that?`, false)),
  };
}
