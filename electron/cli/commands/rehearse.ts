import { LidhopError } from '../../../shared/model/errors';
import { plainLine } from '../../../shared/text/plain-text';
import { listSome } from '../../../shared/text/quantities';
import type { RehearsalReport } from '../../engine';
import type { CommandDefinition } from '../command';
import { commandAfterDashes, CommandOutput } from '../command-output';
import { flag, type HandoffFlags, handoffFlags, sessionFlags } from '../flags';
import { CancelOnInterrupt } from '../foreground';
import { requireYes } from '../questions';
import { showChecks } from '../show/lists';
import { print, printNote, progress, showStatusLine, warn } from '../terminal';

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

export const rehearse: CommandDefinition = {
  syntax: 'rehearse [command...]',
  usage: '[options] [-- <command...>]',
  description: 'try this repo in a sandbox without moving anything, and say what would be missing',
  flags: [...sessionFlags(), flag('--prompt <text>').hideHelp(), ...handoffFlags()],
  examples: ['rehearse', 'rehearse --network allowlist --allow @registries -- npm test'],
  async run(context, words: string[], flags: HandoffFlags) {
    const { previewHandoff, runRehearsal, standingRequest, withObstacles } = await import('../../engine');
    const { handoffRequestOf } = await import('../handoff-request');
    const { showPreview } = await import('../show/preview');
    const { engine } = context;
    const { command, before } = commandAfterDashes(words);
    if (before.length > 0)
      throw new LidhopError('usage', 'The command goes after --.', 'For example: lidhop rehearse -- npm test');
    const request = await standingRequest(engine, handoffRequestOf(context, flags));
    if (flags.dryRun) {
      const preview = { ...withObstacles(await previewHandoff(engine, request)), isLive: false };
      return context.output(preview, () => showPreview(preview, print, true));
    }

    const output = new CommandOutput(context.wantsJson);
    const userCommand = command.length > 0 ? { words: command, write: output.write } : undefined;
    const cancel = new CancelOnInterrupt();
    let warningsShown = 0;
    const report = await runRehearsal(engine, request, userCommand, {
      watcher: { progress, detail: showStatusLine, signal: cancel.signal },
      beforePlanning: () => cancel.disable(),
      async confirm(preview) {
        showPreview({ ...preview, isLive: false }, printNote, false);
        warningsShown = preview.warnings.length;
        await requireYes('Send a copy there, and rehearse?', flags.yes);
        cancel.enable();
      },
    });
    for (const warning of report.warnings.slice(warningsShown)) warn(warning);
    const extraFields = { ...(userCommand && output.texts), ...(!report.ok && { error: COMMAND_FAILED }) };
    context.output({ ...report, ...extraFields }, showReport);
    if (!report.ok) process.exitCode = 1;
  },
};
