import { LidhopError } from '../../../shared/model/errors';
import { plainLine } from '../../../shared/text/plain-text';
import { listSome } from '../../../shared/text/quantities';
import { passingOn } from '../../engine/handoff/fallback';
import { planHandoff, previewHandoff, withObstacles } from '../../engine/handoff/plan';
import { type RehearsalReport, rehearseHandoff, standingRequest } from '../../engine/handoff/rehearse';
import type { Context } from '../context';
import type { HandoffFlags } from '../flags';
import { requireYes } from '../questions';
import { requestOf } from '../request';
import { commandAfterDashes, CommandOutput } from '../sandbox-command';
import { showChecks, showPreview } from '../show';
import { print, progress, showStatus, tell, warn } from '../terminal';

const COMMAND_FAILED = {
  code: 'checks_failed',
  message: 'The command failed in the sandbox.',
  hint: 'Send what it lacks with --include, --include-env or --env, or install it with "setup" in .lidhop.json.',
};

function showReport({ ok, host, checks, missing }: RehearsalReport): void {
  showChecks(checks);
  if (missing.length > 0) print(`The agent would not have: ${listSome(missing.map(plainLine), 20)}.`);
  if (ok) print(['green', `The agent would start on ${host}.`], ' Nothing has moved.');
  else print(['red', COMMAND_FAILED.message], ` ${COMMAND_FAILED.hint}`);
}

export async function rehearse(context: Context, words: string[], flags: HandoffFlags): Promise<void> {
  const { engine } = context;
  const { command, before } = commandAfterDashes(words);
  if (before.length > 0)
    throw new LidhopError('usage', 'The command goes after --.', 'For example: lidhop rehearse -- npm test');
  const request = await standingRequest(engine, requestOf(context, flags));
  if (flags.dryRun) {
    const preview = { ...withObstacles(await previewHandoff(engine, request)), isLive: false };
    return context.output(preview, () => showPreview(preview, print, true));
  }

  const output = new CommandOutput(context.wantsJson);
  const cancel = new AbortController();
  const onInterrupt = (): void => cancel.abort(new LidhopError('cancelled', 'Cancelled. Nothing has moved.'));
  const report = await passingOn(engine.home, request, async (wish) => {
    process.off('SIGINT', onInterrupt);
    const plan = await planHandoff(engine, wish);
    showPreview({ ...plan.preview, isLive: false }, tell, false);
    await requireYes('Send a copy there, and rehearse?', flags.yes);
    process.once('SIGINT', onInterrupt);
    const own = command.length > 0 ? { words: command, write: output.write } : undefined;
    const done = await rehearseHandoff(engine, plan, own, { progress, detail: showStatus, signal: cancel.signal });
    for (const warning of done.warnings.slice(plan.preview.warnings.length)) warn(warning);
    return done;
  });
  const more = { ...(command.length > 0 && output.texts), ...(!report.ok && { error: COMMAND_FAILED }) };
  context.output({ ...report, ...more }, showReport);
  if (!report.ok) process.exitCode = 1;
}
