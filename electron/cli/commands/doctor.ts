import { ERROR_HINTS } from '../../../shared/model/errors';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag } from '../flags';
import { showChecks } from '../show/lists';
import { print, printJson, printNote } from '../terminal';

const LID_INSTRUCTIONS =
  'Close the lid now. Wait half a minute, then open it. This test moves nothing, though the app or `lidhop guard` still does if it is running.';

async function guideLidTest(context: Context): Promise<void> {
  const { findHost } = await import('../../engine');
  const { testLid } = await import('../../guard');
  const defaultHost = await findHost(context.engine.home, undefined);
  const checks = await testLid(context.engine, defaultHost, () => printNote(LID_INSTRUCTIONS));
  context.output({ ok: checks.every(({ status }) => status === 'ok'), lid: checks }, () => showChecks(checks));
}

export const doctor: CommandDefinition = {
  syntax: 'doctor',
  description: 'check this computer and each host, and print the fixes',
  flags: [
    flag('--lid', 'a guided test of what this laptop does when its lid closes'),
    flag('--report', 'print versions, checks and the log for a bug report, with secrets removed'),
  ],
  examples: ['doctor', 'doctor --report'],
  async run(context, flags: { lid?: boolean; report?: boolean }) {
    const { diagnose, makeReport } = await import('../../engine');
    if (flags.report) return printJson(await makeReport(context.engine));
    if (flags.lid) return guideLidTest(context);
    const diagnosis = await diagnose(context.engine);
    const error = { code: 'checks_failed', message: 'Some checks failed.', hint: ERROR_HINTS.checks_failed };
    context.output(diagnosis.ok ? diagnosis : { ...diagnosis, error }, ({ laptop, hosts }) => {
      print(['bold', 'This computer']);
      showChecks(laptop);
      for (const { name, checks } of hosts) {
        print(['bold', `Host ${name}`]);
        showChecks(checks);
      }
    });
    if (!diagnosis.ok) process.exitCode = 1;
  },
};
