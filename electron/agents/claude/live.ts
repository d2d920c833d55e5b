import { readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { listFolder, readText, unlessMissing } from '../../system/files';
import { numberAt, parseRow, type Row, textAt } from '../../system/json-rows';
import { type ProcessInfo, processInfo } from '../../system/processes';
import type { LocalSession } from '../definition';
import type { Activity } from '../session-place';
import { isUuid } from '../uuid';

export interface LiveClaude extends LocalSession {
  process: ProcessInfo;
  /** Started with `claude --bg`, and so watched by a supervisor. */
  isBackground: boolean;
  /** False if the record says that no background command is running. `activity` leaves such commands out. */
  mayHaveCommands: boolean;
}

/** How long Claude Code may take from starting to writing its record, a trust dialog aside. */
const CLOCK_SLACK_MS = 5000;

/** A record outlives a killed agent, and its process id may since have gone to something else. */
export function isSameProcess(record: Row, { started }: ProcessInfo): boolean {
  const recorded = textAt(record, 'procStart');
  if (recorded !== undefined && recorded.replace(/ +/g, ' ') === started.replace(/ +/g, ' ')) return true;
  if (/^\d+$/.test(started)) return false;
  // Without /proc: a process that was already running when the record was written is the one that wrote it.
  return Date.parse(`${started} UTC`) <= (numberAt(record, 'startedAt') ?? 0) + CLOCK_SLACK_MS;
}

/** A record from a container that shares this folder counts its process ids differently. */
async function isFromThisNamespace(record: Row): Promise<boolean> {
  const domain = textAt(record, 'pidDomain');
  const ours = await unlessMissing(readlink('/proc/self/ns/pid')).catch(logIgnored('read this process’s namespace'));
  return !domain?.includes('pid:[') || (ours !== undefined && domain.endsWith(ours));
}

/** The status is `busy` while a turn or a background subagent runs, and `shell` while only background commands do. */
function activityOf({ status, waitingFor }: Row): Activity {
  // A menu that the user has opened between turns, such as /model, is no question of the agent's.
  if (status === 'waiting') return waitingFor === 'dialog open' ? 'idle' : 'waiting';
  return status === 'idle' || status === 'shell' ? 'idle' : 'working';
}

async function readRecord(file: string): Promise<LiveClaude | undefined> {
  const record = parseRow((await readText(file)) ?? '');
  const id = textAt(record, 'sessionId') ?? '';
  const cwd = textAt(record, 'cwd');
  if (!record || !isUuid(id) || !cwd || !Number.isInteger(record.pid)) return undefined;
  const process = await processInfo(Number(record.pid));
  if (!process || !isSameProcess(record, process) || !(await isFromThisNamespace(record))) return undefined;
  return {
    agent: 'claude',
    id,
    cwd,
    activity: activityOf(record),
    mayHaveCommands: record.status !== 'idle',
    updatedAt: numberAt(record, 'updatedAt') ?? numberAt(record, 'startedAt') ?? 0,
    process,
    isBackground: record.kind === 'bg' || record.kind === 'background',
  };
}

export async function liveClaudes(home: string): Promise<LiveClaude[]> {
  const folder = join(home, 'sessions');
  const names = (await listFolder(folder)).filter((name) => /^\d+\.json$/.test(name));
  return (await Promise.all(names.map((name) => readRecord(join(folder, name))))).filter((live) => live !== undefined);
}
