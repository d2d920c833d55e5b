import { hasCode, LidhopError } from '../../../shared/model/errors';
import { passingOn } from '../../engine/handoff/fallback';
import { handOff } from '../../engine/handoff/hand-off';
import { finishHistory } from '../../engine/handoff/history';
import { planHandoff, previewHandoff, withObstacles } from '../../engine/handoff/plan';
import type { Context } from '../context';
import { type HandoffFlags, RETURN_ONLY, type ReturnFlags } from '../flags';
import { requireYes } from '../questions';
import { requestOf } from '../request';
import { showPreview, showSandbox } from '../show';
import { print, progress, showStatus, tell, warn } from '../terminal';
import { back } from './back';

async function followWithHistory(context: Context, id: string, signal: AbortSignal): Promise<void> {
  progress('The agent is at work, and the lid can be closed. Sending the rest of the git history');
  try {
    await finishHistory(context.engine, id, context.cwd, { detail: showStatus, signal });
  } catch (error) {
    if (!hasCode(error, 'busy'))
      warn('The history was cut short, so the repo there is shallow for now. The app, or `lidhop wait`, sends it.');
  }
}

async function start(context: Context, flags: HandoffFlags, isNew: boolean): Promise<void> {
  const { engine } = context;
  const request = { ...requestOf(context, flags), isNew };
  if (flags.dryRun)
    return context.output(withObstacles(await previewHandoff(engine, request)), (preview) =>
      showPreview(preview, print, true),
    );

  const cancel = new AbortController();
  const onInterrupt = (): void => cancel.abort(new LidhopError('cancelled', 'Cancelled. Nothing has moved.'));
  let chosen = {};
  const view = await passingOn(engine.home, request, async (wish) => {
    process.off('SIGINT', onInterrupt);
    const plan = await planHandoff(engine, { ...wish, ...chosen });
    chosen = { agent: plan.spec.agent, session: plan.spec.sessionId ?? undefined };
    showPreview(plan.preview, tell, false);
    await requireYes(isNew ? 'Start it?' : 'Hand it off?', flags.yes);
    // The first Ctrl-C cancels while that is still clean. A second one leaves, and the next command settles the rest.
    process.once('SIGINT', onInterrupt);
    return handOff(engine, plan, { progress, detail: showStatus, signal: cancel.signal });
  });
  if (context.wantsJson && view.setup?.ok === false) warn(`The set-up failed:\n${view.setup.output}`);
  for (const warning of view.rehearsalWarnings) warn(warning);
  context.output(view, showSandbox);
  if (view.historyPending) await followWithHistory(context, view.id, cancel.signal);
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
