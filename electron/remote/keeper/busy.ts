import { readFile } from 'node:fs/promises';
import { mapLimited } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { unlessMissing } from '../../system/files';
import { processTree } from '../../system/processes';

/** More processor time than the check itself takes. */
const OWN_WORK_MICROSECONDS = 200_000;

async function processorTimeOf(pid: number): Promise<string> {
  const stat = await unlessMissing(readFile(`/proc/${pid}/stat`, 'utf8')).catch(logIgnored('read a process’s times'));
  // After the process's name come its state and ten other fields, then the four times of itself and its children.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ') ?? [];
  return [pid, ...fields.slice(11, 15)].join();
}

/** Tells work that is slow from work that is stuck, as git is when a file that it reads is a pipe. */
export class BusyCheck {
  private own = process.cpuUsage();
  private children = '';

  /** Whether the keeper or its children have worked since the last call. Without /proc, the answer is always yes. */
  async isBusy(): Promise<boolean> {
    if (process.platform !== 'linux') return true;
    const { user, system } = process.cpuUsage(this.own);
    const children = (await mapLimited((await processTree([process.pid])).slice(1), processorTimeOf)).join(' ');
    const hasChanged = children !== this.children;
    this.own = process.cpuUsage();
    this.children = children;
    return hasChanged || user + system > OWN_WORK_MICROSECONDS;
  }
}
