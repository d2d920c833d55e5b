import { resolve } from 'node:path';
import { LidhopError } from '../../../shared/errors';
import { formatDuration } from '../../../shared/quantities';
import { AGENT_TITLES, AGENTS } from '../../../shared/spec';
import { parseChoice, TERM_PARSERS, type Terms } from '../../../shared/terms';
import type { SessionView } from '../../../shared/views';
import { handOff } from '../../engine/handoff/hand-off';
import { type HandoffRequest, planHandoff, previewHandoff } from '../../engine/handoff/plan';
import type { Context } from '../context';
import { type HandoffFlags, RETURN_ONLY, type ReturnFlags } from '../flags';
import { askWhich, askYesNo, canAsk, requireYes } from '../questions';
import { showPreview, showSandbox } from '../show';
import { print, progress, showStatus, tell, warn } from '../terminal';
import { back } from './back';

const ifGiven = <T>(text: string | undefined, parse: (text: string) => T): T | undefined =>
  text === undefined ? undefined : parse(text);

function termsOf(flags: HandoffFlags, cwd: string): Partial<Terms> {
  return {
    size: ifGiven(flags.size, TERM_PARSERS.size),
    deadline: ifGiven(flags.deadline, TERM_PARSERS.deadline),
    idle: ifGiven(flags.idle, TERM_PARSERS.idle),
    budget: ifGiven(flags.budget, TERM_PARSERS.budget),
    network: ifGiven(flags.network, TERM_PARSERS.network),
    allow: flags.allow?.map(TERM_PARSERS.allow),
    env: flags.env?.map(TERM_PARSERS.env),
    includeEnv: flags.includeEnv,
    include: flags.include?.map((path) => (path.startsWith('~/') ? path : resolve(cwd, path))),
  };
}

function describeSession({ agent, id, activity, updatedAt }: SessionView): string {
  return `${AGENT_TITLES[agent]} ${id.slice(0, 8)}…${id.slice(-4)}, ${activity ?? 'not open'}, active ${formatDuration(Date.now() - updatedAt)} ago`;
}

async function start(context: Context, flags: HandoffFlags, isNew: boolean): Promise<void> {
  const { engine, cwd } = context;
  const mayAsk = canAsk() && !flags.yes;
  const request: HandoffRequest = {
    cwd,
    isNew,
    agent: ifGiven(flags.agent, (text) => parseChoice(AGENTS, 'known agent', text)),
    session: flags.session,
    prompt: flags.prompt,
    host: flags.host,
    terms: termsOf(flags, cwd),
    chooseSession: canAsk() ? (sessions) => askWhich('Which session?', sessions, describeSession) : undefined,
    // --yes is not enough: a script that hands off a repo it has just cloned has not seen what the repo asks for.
    trustRepo: async (wider) =>
      flags.trustRepo ??
      (mayAsk &&
        !flags.dryRun &&
        askYesNo(`This repo’s .lidhop.json asks for ${wider.join('; ')}. Grant that?`, false)),
  };
  if (flags.dryRun)
    return context.output(await previewHandoff(engine, request), (preview) => showPreview(preview, print, true));

  const plan = await planHandoff(engine, request);
  showPreview(plan.preview, tell, false);
  await requireYes(isNew ? 'Start it?' : 'Hand it off?', flags.yes);

  // The first Ctrl-C cancels while that is still clean. A second one leaves, and the next command settles the rest.
  const cancel = new AbortController();
  process.once('SIGINT', () => cancel.abort(new LidhopError('cancelled', 'Cancelled. Nothing has moved.')));
  const view = await handOff(engine, plan, { progress, detail: showStatus, signal: cancel.signal });
  if (context.wantsJson && view.setup?.ok === false) warn(`The set-up failed:\n${view.setup.output}`);
  context.output(view, showSandbox);
}

export function handoff(context: Context, flags: HandoffFlags & ReturnFlags & { back?: boolean }): Promise<void> {
  const forReturn: string[] = [...RETURN_ONLY, 'back', 'dryRun', 'yes', 'json'];
  const misplaced = flags.back
    ? Object.keys(flags).find((name) => !forReturn.includes(name))
    : RETURN_ONLY.find((name) => flags[name]);
  if (misplaced) {
    const flag = `--${misplaced.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    throw new LidhopError('usage', `${flag} ${flags.back ? 'does not go' : 'goes only'} with --back.`);
  }
  return flags.back ? back(context, undefined, flags) : start(context, flags, false);
}

export const run = (context: Context, agent: string, flags: HandoffFlags): Promise<void> =>
  start(context, { ...flags, agent }, true);
