import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

const SHORTEST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1500;
const PAUSE_PER_CHECK_TIME = 5;

/** The programs that have not ended, for the report of a test that hangs. */
export const unfinished = new Set();

/** Starts a program with exactly the environment given. `done` never rejects for an exit code. */
export function start(program, args, { input, keepsInput, ...options }) {
  if (!options.env) throw new Error('Every program in the lab gets an environment of its own.');
  const child = spawn(program, args, options);
  const out = [];
  const err = [];
  child.stdout.on('data', (chunk) => out.push(chunk));
  child.stderr.on('data', (chunk) => err.push(chunk));
  child.stdin.on('error', () => undefined);
  if (!keepsInput) child.stdin.end(input);
  const output = () => ({
    bytes: Buffer.concat(out),
    stdout: Buffer.concat(out).toString(),
    stderr: Buffer.concat(err).toString(),
  });
  const done = new Promise((resolve, reject) =>
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...output() })),
  );
  const running = { child, done, output };
  unfinished.add(running);
  child.on('close', () => unfinished.delete(running));
  return running;
}

export async function runOk(program, args, options) {
  const result = await start(program, args, options).done;
  if (result.code !== 0)
    throw new Error(`${program} ${args.join(' ')} exited with ${result.code}:\n${result.stderr}${result.stdout}`);
  return result.stdout;
}

/**
 * Polls until `check` returns something truthy, and returns that. The limit only turns a hang into a failure.
 * A slow check, such as one that starts a program, is repeated less often, to leave the CPU to what is being waited for.
 */
export async function until(what, check, limitMs = 60_000) {
  const end = Date.now() + limitMs;
  while (Date.now() < end) {
    const began = performance.now();
    const result = await check();
    if (result) return result;
    const pauseMs = (performance.now() - began) * PAUSE_PER_CHECK_TIME;
    await sleep(Math.min(Math.max(pauseMs, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS));
  }
  throw new Error(`Gave up waiting until ${what}.`);
}

/** Signals processes that the lab started. Any of them may have ended since it was looked up. */
export function signalAll(pids, name) {
  for (const pid of pids.filter(Boolean)) {
    try {
      process.kill(pid, name);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
}
