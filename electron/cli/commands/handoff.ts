import { hasCode, LidhopError } from '../../../shared/model/errors';
import { logIgnored } from '../../system/debug-log';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, type HandoffFlags, handoffFlags, promptFlag, sessionFlags } from '../flags';
import { CancelOnInterrupt } from '../foreground';
import { print, printNote, progress, showStatusLine, warn } from '../terminal';
import { bringWorkBack, type ReturnFlags, returnOnlyFlags } from './back';

async function sendRemainingHistory(context: Context, id: string, signal: AbortSignal): Promise<void> {
  const { finishHistory } = await import('../../engine');
  progress('The agent is at work, and the lid can be closed. Sending the rest of the git history');
  try {
    await finishHistory(context.engine, id, context.cwd, { detail: showStatusLine, signal });
  } catch (error) {
    // Another process is sending it.
    if (hasCode(error, 'busy')) return;
    logIgnored('send the rest of the git history')(error);
    warn('The history was cut short, so the repo there is shallow for now. The app, or `lidhop wait`, sends it.');
  }
}

/** Moves a session into a sandbox, or with `isNew` starts one there. */
export async function startInSandbox(context: Context, flags: HandoffFlags, isNew: boolean): Promise<void> {
  const { previewHandoff, runHandoff, useGuardConnections, withObstacles } = await import('../../engine');
  const { handoffRequestOf } = await import('../handoff-request');
  const { showPreview } = await import('../show/preview');
  const { requireYesToRules } = await import('../confirm-rules');
  const request = { ...handoffRequestOf(context, flags), isNew, isAgreed: flags.yes && !flags.dryRun };
  if (flags.dryRun) {
    const preview = withObstacles(await previewHandoff(context.engine, request));
    return context.output(preview, () => showPreview(preview, print, true));
  }

  useGuardConnections(context.engine);
  const cancel = new CancelOnInterrupt();
  const view = await runHandoff(context.engine, request, {
    watcher: {
      progress,
      detail: showStatusLine,
      warn,
      signal: cancel.signal,
      confirmRules: (rules) => requireYesToRules('Go on', rules, flags.yes),
    },
    beforePlanning: () => cancel.disable(),
    async confirm(preview) {
      showPreview(preview, printNote, false);
      const action = isNew ? 'Start it' : `Hand ${preview.sessions.length > 1 ? 'them' : 'it'} off`;
      await requireYesToRules(action, preview.gaps, flags.yes);
      cancel.enable();
    },
  });
  if (context.wantsJson && view.setup?.ok === false) warn(`The set-up failed:\n${view.setup.output}`);
  for (const warning of view.rehearsalWarnings) warn(warning);
  context.outputSandbox(view);
  if (view.historyPending) await sendRemainingHistory(context, view.id, cancel.signal);
}

type Flags = HandoffFlags & ReturnFlags & { back?: boolean };

/** `handoff` takes the flags of both directions, and a run may use only those of one. */
function requireOneDirection(flags: Flags): void {
  const returnOnly = returnOnlyFlags().map((option) => option.attributeName());
  const forReturn = [...returnOnly, 'back', 'dryRun', 'yes', 'json'];
  const misplaced = flags.back
    ? Object.keys(flags).find((name) => !forReturn.includes(name))
    : returnOnly.find((name) => name in flags);
  if (!misplaced) return;
  const typed = `--${misplaced.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
  throw new LidhopError('usage', `${typed} ${flags.back ? 'does not go' : 'goes only'} with --back.`);
}

export const handoff: CommandDefinition = {
  syntax: 'handoff',
  description: 'move this repo’s agent sessions into a sandbox',
  flags: [
    ...sessionFlags(),
    promptFlag('the agent’s next instruction'),
    ...handoffFlags(),
    flag('--back', 'the same as `lidhop back`'),
    ...returnOnlyFlags().map((option) => option.hideHelp()),
  ],
  examples: ['handoff --prompt "Finish, then run the tests" --deadline 3h', 'handoff --dry-run'],
  async run(context, flags: Flags) {
    requireOneDirection(flags);
    if (flags.back) await bringWorkBack(context, undefined, flags);
    else await startInSandbox(context, flags, false);
  },
};
