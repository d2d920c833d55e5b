import { AGENTS } from '../../../shared/model/agents';
import { ERROR_HINTS, LidhopError } from '../../../shared/model/errors';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, yesFlag } from '../flags';
import { CancelOnInterrupt } from '../foreground';
import { requireYes } from '../questions';
import { showChecks } from '../show/lists';
import { print, printJson, printNote, progress, showStatusLine } from '../terminal';

const LID_INSTRUCTIONS =
  'Close the lid now. Wait half a minute, then open it. This test moves nothing, though the app or `lidhop guard` still does if it is running.';

async function guideLidTest(context: Context): Promise<void> {
  const { findHost } = await import('../../engine');
  const { testLid } = await import('../../guard');
  const defaultHost = await findHost(context.engine.home, undefined);
  const checks = await testLid(context.engine, defaultHost, () => printNote(LID_INSTRUCTIONS));
  context.output({ ok: checks.every(({ status }) => status === 'ok'), lid: checks }, () => showChecks(checks));
}

interface Flags {
  lid?: boolean;
  report?: boolean;
  full?: boolean;
  host?: string;
  agent?: string;
  usualModel?: boolean;
  yes?: boolean;
}

const CHECKS_FAILED = { code: 'checks_failed', message: 'Some checks failed.', hint: ERROR_HINTS.checks_failed };

/** The report is the standard output, so that it can be saved or copied by itself. */
async function proveRoundTrips({ engine, wantsJson }: Context, flags: Flags): Promise<void> {
  const { parseChoice } = await import('../../../shared/model/terms');
  const { describeRoundTrips, makeReport, planRoundTrips, tryRoundTrips } = await import('../../engine');
  const agent = flags.agent === undefined ? undefined : parseChoice(AGENTS, 'known agent', flags.agent);
  const plan = await planRoundTrips(engine, { ...flags, agent });
  printNote(describeRoundTrips(plan));
  await requireYes('Go ahead?', flags.yes);
  const cancel = new CancelOnInterrupt();
  cancel.enable();
  const trips = await tryRoundTrips(engine, plan, { progress, detail: showStatusLine, signal: cancel.signal });
  cancel.disable();
  if (cancel.signal.aborted) {
    showChecks(
      trips.flatMap(({ checks }) => checks.slice(-1)),
      printNote,
    );
    throw new LidhopError('cancelled', 'Cancelled.');
  }
  const report = await makeReport(engine, trips);
  printJson(report.ok ? report : { ...report, error: CHECKS_FAILED });
  if (!report.ok) process.exitCode = 1;
  if (wantsJson) return;
  const faults = [...report.laptop, ...report.hosts.flatMap(({ checks }) => checks)].filter(
    ({ status }) => status === 'fail',
  );
  for (const { name, checks } of [...trips, ...(faults.length > 0 ? [{ name: 'Other faults', checks: faults }] : [])]) {
    printNote(['bold', name]);
    showChecks(checks, printNote);
  }
  printNote('The report is on the standard output. It has no key, prompt or file’s contents, so it can go into a bug.');
}

export const doctor: CommandDefinition = {
  syntax: 'doctor',
  description: 'check this computer and each host, and print the fixes',
  flags: [
    flag('--lid', 'a guided test of what this laptop does when its lid closes'),
    flag('--report', 'print versions, checks and the log for a bug report, with secrets removed'),
    flag('--full', 'make a real round trip in a scratch repo, for a few cents, and print the report').conflicts('lid'),
    flag('--host <name>', 'with --full: this host, and not the default one'),
    flag('--agent <name>', 'with --full: only claude, or only codex'),
    flag('--usual-model', 'with --full: your usual model, which costs more, in place of a small one'),
    yesFlag(),
  ],
  examples: ['doctor', 'doctor --report', 'doctor --full'],
  async run(context, flags: Flags) {
    if (flags.full) return proveRoundTrips(context, flags);
    if (flags.host ?? flags.agent ?? flags.usualModel)
      throw new LidhopError('usage', '--host, --agent and --usual-model go only with --full.');
    const { diagnose, makeReport } = await import('../../engine');
    if (flags.report) return printJson(await makeReport(context.engine));
    if (flags.lid) return guideLidTest(context);
    const diagnosis = await diagnose(context.engine);
    context.output(diagnosis.ok ? diagnosis : { ...diagnosis, error: CHECKS_FAILED }, ({ laptop, hosts }) => {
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
