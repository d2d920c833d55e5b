import { readFile } from 'node:fs/promises';
import { ignore, mapLimited } from '../../system/async';
import { processTree } from '../../system/processes';

/** More than answering this question takes. */
const OWN_WORK_MICROSECONDS = 200_000;

async function processorTimeOf(pid: number): Promise<string> {
  const stat = (await readFile(`/proc/${pid}/stat`, 'utf8').catch(ignore)) ?? '';
  return [
    pid,
    ...stat
      .slice(stat.lastIndexOf(')') + 2)
      .split(' ')
      .slice(11, 15),
  ].join();
}

/** Tells work that is slow from work that is stuck, as git is when a file that it reads is a pipe. */
export class BusyCheck {
  private own = process.cpuUsage();
  private children = '';

  /** Since the last call. Without /proc that can't be known, and it counts as busy. */
  async isBusy(): Promise<boolean> {
    if (process.platform !== 'linux') return true;
    const { user, system } = process.cpuUsage(this.own);
    const children = (await mapLimited((await processTree([process.pid])).slice(1), processorTimeOf)).join(' ');
    const hasChanged = children !== this.children;
    [this.own, this.children] = [process.cpuUsage(), children];
    return hasChanged || user + system > OWN_WORK_MICROSECONDS;
  }
}
