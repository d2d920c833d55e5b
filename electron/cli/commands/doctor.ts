import { ERROR_HINTS } from '../../../shared/errors';
import { diagnose } from '../../engine/doctor';
import type { Context } from '../context';
import { showChecks } from '../show';
import { print } from '../terminal';

export async function doctor(context: Context): Promise<void> {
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
