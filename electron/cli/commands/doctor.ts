import { ERROR_HINTS } from '../../../shared/model/errors';
import { diagnose } from '../../engine/setup/doctor';
import { makeReport } from '../../engine/setup/report';
import { testLid } from '../../guard/lid-test';
import { findHost } from '../../store/hosts';
import type { Context } from '../context';
import { showChecks } from '../show';
import { print, printJson, tell } from '../terminal';

async function guideLidTest(context: Context): Promise<void> {
  const checks = await testLid(context.engine, await findHost(context.engine.home, undefined), () =>
    tell(
      'Close the lid now. Wait half a minute, then open it. This test moves nothing, though a running guard still does.',
    ),
  );
  context.output({ ok: checks.every(({ status }) => status === 'ok'), lid: checks }, () => showChecks(checks));
}

export async function doctor(context: Context, flags: { lid?: boolean; report?: boolean }): Promise<void> {
  if (flags.report) return printJson(await makeReport(context.engine));
  if (flags.lid) return guideLidTest(context);
  const diagnosis = await diagnose(context.engine);
  const error = { code: 'checks_failed', message: 'Some checks failed.', hint: ERROR_HINTS.checks_failed };
  context.output(diagnosis.ok ? diagnosis : { ...diagnosis, error }, ({ laptop, hosts }) => {
    for (const { name, checks } of [
      { name: 'This computer', checks: laptop },
      ...hosts.map((host) => ({ ...host, name: `Host ${host.name}` })),
    ]) {
      print(['bold', name]);
      showChecks(checks);
    }
  });
  if (!diagnosis.ok) process.exitCode = 1;
}
