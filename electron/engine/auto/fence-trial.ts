// The fence's script reads the system's clock by other means than Lidhop does, and those differ from system to system.
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { FENCE_SCRIPT } from '../../agents/hook-file';
import { saveClaim } from '../../store/fence';
import { sandboxFile } from '../../store/sandbox-folder';
import { type Clock, systemClock } from '../../system/clock';
import { writePrivateFile } from '../../system/files';
import { run } from '../../system/run';
import { fenceScript } from './fence-script';

const TRIALS = [
  { leaseLeftMs: MINUTE, code: 0, fault: 'would hold an agent that may work' },
  { leaseLeftMs: -SECOND, code: 2, fault: 'would not hold an agent whose lease has run out' },
];

/** Runs the script on made-up leases, and fails unless it agrees with `clock`. Windows has no `sh` on its PATH. */
export async function tryFence(clock: Clock = systemClock): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await mkdtemp(join(tmpdir(), 'lidhop-'));
  const script = join(folder, FENCE_SCRIPT);
  try {
    await writePrivateFile(script, fenceScript(script, process.platform, { tool: 0, prompt: 0 }));
    await mkdir(sandboxFile(folder, 'trial', ''), { recursive: true });
    for (const { leaseLeftMs, code, fault } of TRIALS) {
      const now = clock.sinceBoot();
      const fence = { ...now, ms: Math.max(0, now.ms + leaseLeftMs) };
      saveClaim(folder, 'trial', { sessionIds: ['trial'], epoch: 0, fence }, false);
      const outcome = await run('sh', [script, 'codex', 'prompt'], { input: '{"session_id":"trial"}' });
      if (outcome.code === code) continue;
      const hint = 'Hand off by command instead, and report this with `lidhop doctor --report`.';
      throw new LidhopError('fence_missing', `On this system, Lidhop’s hook ${fault}.`, hint);
    }
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
