import { baseName } from '../../../shared/model/repo-path';
import { plainLine } from '../../../shared/text/plain-text';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { interrupted } from '../foreground';
import { printNote } from '../terminal';

const NEXT_STEPS = {
  bringBack: 'To bring it home: lidhop back',
  answer: 'To answer it: lidhop answer',
  resume: 'To go on there: lidhop resume',
  extend: 'To give it more time: lidhop extend --by 30m',
  raiseBudget: 'To raise its budget: lidhop extend --budget USD',
  recover: 'To go on from its last checkpoint: lidhop recover',
};

export const guard: CommandDefinition = {
  syntax: 'guard',
  description: 'keep repos protected from a terminal, in place of the app',
  flags: [
    flag('--lease <duration>', 'how long the laptop may be silent before a sandbox takes over (default 3m)'),
    flag('--stand-in').hideHelp(),
  ],
  examples: ['guard --lease 10m'],
  async run(context, flags: { lease?: string; standIn?: boolean }) {
    const { parseLease } = await import('../../../shared/rules/claim');
    const { sleepWarning } = await import('../../../shared/rules/protection');
    const { log } = await import('../../engine');
    const { standIn, startGuard, stillArmed } = await import('../../guard');
    const { engine } = context;
    const leaseMs = flags.lease === undefined ? undefined : parseLease(flags.lease);
    const report = (text: string, textForLog = text): void => {
      log(engine.home, `guard: ${textForLog}`);
      printNote(['dim', `${new Date().toTimeString().slice(0, 8)} `], text);
    };
    const lastReported = new Map<string, string>();
    const reportIfChanged = (subject: string, text: string): void => {
      if (text && lastReported.get(subject) !== text) report(plainLine(text));
      lastReported.set(subject, text);
    };
    const interruption = interrupted();
    if (flags.standIn) return standIn(engine, leaseMs, interruption);
    const running = await startGuard(engine, {
      leaseMs,
      onNotice({ title, body, sandbox, offers }) {
        const nextStep = offers ? ` ${NEXT_STEPS[offers]} ${sandbox ?? ''}` : '';
        report(`${title}. ${body}${nextStep}`, title);
      },
      onChange() {
        const { protections, sleepTrouble } = running.status();
        reportIfChanged('sleep', sleepWarning(sleepTrouble) ?? '');
        for (const { sessionId, repo, state, detail, fix, warnings } of protections) {
          reportIfChanged(sessionId, `${baseName(repo)}: ${state}: ${detail} ${fix ?? ''}`);
          for (const warning of warnings) reportIfChanged(warning, `${baseName(repo)}: ${warning}`);
        }
      },
    });
    report('Protecting the repos that have `lidhop auto on`. Ctrl-C disarms their standbys and quits.');
    await interruption;
    const armedRepos = await running.close();
    if (armedRepos.length > 0) throw stillArmed(armedRepos);
    context.output({ stopped: true }, () => report('Stopped. Nothing is armed.'));
  },
};
