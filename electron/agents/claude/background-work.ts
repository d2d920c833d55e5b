// Between turns, the end of a background command wakes Claude Code. A test run or a build is therefore work, while a
// server or a watcher is not. Nothing records which a command is, and a wrong "work" gets the user's server killed, so
// a command counts only if every sign agrees.
import { basename } from 'node:path';
import { MINUTE, SECOND } from '../../../shared/text/quantities';
import { isAnyListening } from '../../system/listening';
import { outputOf } from '../../system/run';

export interface ListedProcess {
  pid: number;
  parent: number;
  /** An average: on macOS over the last minute or so, on Linux over the process's life. */
  cpuPercent: number;
  commandLine: string;
}

const ENDING_WORD =
  /^(tests?|specs?|e2e|build|compile|check|typecheck|lint|install|bench|pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|ctest|nextest|clippy|tsc|eslint|mypy|make|ninja|xcodebuild|verify)$/i;
const ENDLESS_WORD = /^(watch\w*|dev|serve|server|start|preview|nodemon|continuous|ui)$/i;
/** A watcher falls below this soon after its first run. */
const BUSY_CPU_PERCENT = 10;
const RECHECK_MS = { least: 3 * SECOND, most: MINUTE };

export const parseProcesses = (output: string): ListedProcess[] =>
  [...output.matchAll(/^ *(\d+) +(\d+) +([\d.]+) +(.*)$/gm)].map(([, pid, parent, cpu, commandLine = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    cpuPercent: Number(cpu),
    commandLine,
  }));

/** Claude Code runs each command in a shell that first reads a snapshot of the user's. Its MCP servers have none. */
const isCommandShell = ({ commandLine }: ListedProcess): boolean => commandLine.includes('shell-snapshots');

function descendantsOf(root: ListedProcess, all: readonly ListedProcess[]): ListedProcess[] {
  const tree = new Set([root]);
  for (const { pid } of tree) for (const child of all) if (child.parent === pid) tree.add(child);
  return [...tree].slice(1);
}

function looksLikeWork(command: readonly ListedProcess[]): boolean {
  const args = command.filter((member) => !isCommandShell(member)).flatMap(({ commandLine }) => commandLine.split(' '));
  // A folder's name, as in ~/dev/shop, says nothing about the command.
  const words = args.flatMap((arg) => basename(arg).split(/[^a-z\d]+/i));
  return (
    words.some((word) => ENDING_WORD.test(word)) &&
    !words.some((word) => ENDLESS_WORD.test(word)) &&
    !args.includes('-w') &&
    command.reduce((sum, { cpuPercent }) => sum + cpuPercent, 0) >= BUSY_CPU_PERCENT
  );
}

/** The process ids of each of an agent's commands that is named like a test run or a build, and is busy. */
export function busyCommands(agentPid: number, all: readonly ListedProcess[]): number[][] {
  return all
    .filter((shell) => shell.parent === agentPid && isCommandShell(shell))
    .map((shell) => descendantsOf(shell, all))
    .filter(looksLikeWork)
    .map((command) => command.map(({ pid }) => pid));
}

async function findWork(agentPid: number): Promise<boolean> {
  if (process.platform === 'win32') return false;
  const env = { ...process.env, LC_ALL: 'C' };
  const listing = await outputOf('ps', ['-A', '-ww', '-o', 'pid=,ppid=,pcpu=,args='], { env });
  for (const pids of busyCommands(agentPid, parseProcesses(listing ?? '')))
    if (!(await isAnyListening(pids))) return true;
  return false;
}

const lastChecks = new Map<number, { turnEndedAt: number; validUntil: number; isWork: Promise<boolean> }>();

/** The longer ago the turn ended, the longer an answer is kept, so a server that runs all day costs one `ps` a minute. */
export function hasBackgroundWork(agentPid: number, turnEndedAt: number): Promise<boolean> {
  const now = Date.now();
  for (const [pid, { validUntil }] of lastChecks) if (validUntil <= now) lastChecks.delete(pid);
  const last = lastChecks.get(agentPid);
  if (last?.turnEndedAt === turnEndedAt) return last.isWork;
  const validUntil = now + Math.min(Math.max((now - turnEndedAt) / 10, RECHECK_MS.least), RECHECK_MS.most);
  const isWork = findWork(agentPid);
  lastChecks.set(agentPid, { turnEndedAt, validUntil, isWork });
  return isWork;
}
