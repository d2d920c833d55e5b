import { readFile } from 'node:fs/promises';
import { uptime } from 'node:os';
import { hasCode } from '../../shared/errors';
import { ignore, mapLimited, pollUntil } from './async';
import { listFolder } from './files';
import { outputOf } from './run';

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Tells this process from a later one with the same id: clock ticks on Linux, `ps`'s date elsewhere. */
  started: string;
}

const HAS_PROC = process.platform === 'linux';

async function readProc(pid: number): Promise<ProcessInfo | undefined> {
  const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch(ignore);
  // The name, in brackets, may hold anything.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields && fields[0] !== 'Z' ? { pid, parent: Number(fields[1]), started: fields[19] ?? '' } : undefined;
}

export function parsePs(output: string): ProcessInfo[] {
  return [...output.matchAll(/^ *(\d+) +(\d+) +([^Z\s]\S*) +(.+?) *$/gm)].map(([, pid, parent, , started]) => ({
    pid: Number(pid),
    parent: Number(parent),
    started: started ?? '',
  }));
}

async function ps(...selection: string[]): Promise<ProcessInfo[]> {
  const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
  return parsePs((await outputOf('ps', [...selection, '-o', 'pid=,ppid=,stat=,lstart='], { env })) ?? '');
}

/** Undefined once the process has ended. */
export async function processInfo(pid: number): Promise<ProcessInfo | undefined> {
  return HAS_PROC ? readProc(pid) : (await ps('-p', String(pid)))[0];
}

/** In milliseconds since 1970. Linux counts a process's start in hundredths of a second since boot. */
export function startTimeOf({ started }: ProcessInfo): number {
  return /^\d+$/.test(started) ? Date.now() - uptime() * 1000 + Number(started) * 10 : Date.parse(`${started} UTC`);
}

/** The roots and everything under them, parents first. */
export async function processTree(roots: readonly number[]): Promise<number[]> {
  const pids = HAS_PROC ? (await listFolder('/proc')).map(Number).filter(Number.isInteger) : [];
  const all = HAS_PROC ? await mapLimited(pids, readProc) : await ps('-A');
  const tree = new Set(roots);
  for (const pid of tree) for (const info of all) if (info?.parent === pid) tree.add(info.pid);
  return [...tree];
}

export function signal(pid: number, name: NodeJS.Signals): void {
  // 0 and negative ids mean whole groups, and 1 is init.
  if (!Number.isInteger(pid) || pid < 2) return;
  try {
    process.kill(pid, name);
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
  }
}

/** Asks a process to end, and after `graceMs` kills it with everything that it started. */
export async function endProcess({ pid, started }: ProcessInfo, graceMs: number): Promise<boolean> {
  const isGone = async (): Promise<boolean> => (await processInfo(pid))?.started !== started;
  if (await isGone()) return true;
  signal(pid, 'SIGTERM');
  // A job suspended with Ctrl-Z acts on nothing until it is continued.
  signal(pid, 'SIGCONT');
  if (await pollUntil(isGone, graceMs)) return true;
  for (const member of await processTree([pid])) signal(member, 'SIGKILL');
  return pollUntil(isGone, 2000);
}
