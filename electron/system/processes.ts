import type { ChildProcess } from 'node:child_process';
import { readdirSync, readlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { uptime } from 'node:os';
import { hasCode } from '../../shared/model/errors';
import { mapLimited, pollUntil } from './async';
import { logIgnored } from './debug-log';
import { listFolder } from './files';
import { outputOf } from './run';

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Tells this process from a later one with the same id: clock ticks on Linux, `ps`'s date elsewhere. */
  started: string;
}

const HAS_PROC = process.platform === 'linux';

/** The ids of all processes. Linux only. */
export const listPids = async (): Promise<number[]> => (await listFolder('/proc')).map(Number).filter(Number.isInteger);

/** A process may end or close a file while it is read, and may be hidden from this user. None of that is logged. */
const ignoreGone =
  (what: string) =>
  (error: unknown): undefined => {
    if (!hasCode(error, 'ENOENT', 'ESRCH', 'EACCES', 'EPERM')) logIgnored(`read a process’s ${what}`)(error);
    return undefined;
  };

/** A process's open files are read often, and never wait for a disk. The thread pool would cost several times as much. */
function fromProc<T>(what: string, read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    return ignoreGone(what)(error);
  }
}

/** One of a process's files in /proc. Undefined if the process has ended, or is hidden from this user. */
export const readProcFile = (pid: number, name: string): Promise<string | undefined> =>
  readFile(`/proc/${pid}/${name}`, 'utf8').catch(ignoreGone(name));

/** What a process has open: paths, and names such as `socket:[123]`. Linux only. */
export function openFilesOf(pid: number): Promise<string[]> {
  const folder = `/proc/${pid}/fd`;
  const descriptors = fromProc('open files', () => readdirSync(folder)) ?? [];
  return Promise.resolve(
    descriptors.flatMap((fd) => fromProc('open files', () => readlinkSync(`${folder}/${fd}`)) ?? []),
  );
}

async function readProc(pid: number): Promise<ProcessInfo | undefined> {
  const stat = await readProcFile(pid, 'stat');
  // The process's name, in brackets, may hold any character, so the fields are counted from the last bracket.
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

/** The command that lists one process, or all of them, in the columns that `parsePs` reads. */
export function psCommand(pid: number | undefined, platform: string = process.platform): string[] {
  if (platform !== 'win32') return ['ps', ...(pid ? ['-p', String(pid)] : ['-A']), '-o', 'pid=,ppid=,stat=,lstart='];
  const started = `$_.CreationDate.ToUniversalTime().ToString('ddd MMM d HH:mm:ss yyyy', [cultureinfo]::InvariantCulture)`;
  const script = `Get-CimInstance Win32_Process ${pid ? `-Filter 'ProcessId=${pid}'` : ''} | Where-Object CreationDate | ForEach-Object { '{0} {1} R {2}' -f $_.ProcessId, $_.ParentProcessId, (${started}) }`;
  return ['powershell', '-NoProfile', '-NonInteractive', '-Command', script];
}

async function ps(pid?: number): Promise<ProcessInfo[]> {
  const [program = '', ...args] = psCommand(pid);
  return parsePs((await outputOf(program, args, { env: { ...process.env, LC_ALL: 'C', TZ: 'UTC' } })) ?? '');
}

/** Undefined once the process has ended. */
export async function processInfo(pid: number): Promise<ProcessInfo | undefined> {
  return HAS_PROC ? readProc(pid) : (await ps(pid)).find((info) => info.pid === pid);
}

/** In milliseconds since 1970. Linux counts a process's start in hundredths of a second since boot. */
export function startTimeOf({ started }: ProcessInfo): number {
  return /^\d+$/.test(started) ? Date.now() - uptime() * 1000 + Number(started) * 10 : Date.parse(`${started} UTC`);
}

/** On Windows an orphan still names its dead parent's id, which may since have gone to a younger process. */
const hasStaleParentId = (child: ProcessInfo, parent: ProcessInfo | undefined): boolean =>
  process.platform === 'win32' && (!parent || startTimeOf(child) < startTimeOf(parent));

/** The roots and everything under them, parents first. */
export async function processTree(roots: readonly number[]): Promise<number[]> {
  const all = HAS_PROC ? await mapLimited(await listPids(), readProc) : await ps();
  const tree = new Set(roots);
  for (const pid of tree) {
    const parent = all.find((info) => info?.pid === pid);
    for (const info of all) if (info?.parent === pid && !hasStaleParentId(info, parent)) tree.add(info.pid);
  }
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

/** Kills a child with everything that it started, unless it has ended: its id may then be another process's. */
export async function killChildTree({ pid, exitCode, signalCode }: ChildProcess): Promise<void> {
  if (pid === undefined || exitCode !== null || signalCode !== null) return;
  for (const member of await processTree([pid])) signal(member, 'SIGKILL');
}

/** Asks a process to end, and after `graceMs` kills it with everything that it started. */
export async function endProcess({ pid, started }: ProcessInfo, graceMs: number): Promise<boolean> {
  const isGone = async (): Promise<boolean> => (await processInfo(pid))?.started !== started;
  if (await isGone()) return true;
  signal(pid, 'SIGTERM');
  // A job suspended with Ctrl-Z acts on nothing until it is continued.
  if (process.platform !== 'win32') signal(pid, 'SIGCONT');
  if (await pollUntil(isGone, graceMs)) return true;
  for (const member of await processTree([pid])) signal(member, 'SIGKILL');
  return pollUntil(isGone, 2000);
}
