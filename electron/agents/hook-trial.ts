// Runs a hook out of turn in a sandbox, to learn whether it would keep the agent from working. Both agents read a hook alike.
import type { SetupGap } from '../../shared/model/agent-setup';
import { clip } from '../../shared/text/plain-text';
import { SECOND } from '../../shared/text/quantities';
import { logIgnored } from '../system/debug-log';
import { run } from '../system/run';
import { REHEARSAL_COMMANDS } from './rehearsal';
import type { LaunchContext } from './sandbox-agent';

export const BLOCKING_CODE = 2;
const NOT_FOUND = { code: 127, stderr: 'not found' };
const HOOK_MS = 10 * SECOND;
const REFUSING_ANSWER = /"permissionDecision"\s*:\s*"deny"|"decision"\s*:\s*"block"/;

export interface RunnableHook {
  event: string;
  matcher?: string;
  words: readonly string[];
  env: NodeJS.ProcessEnv;
}

interface HookExit {
  code: number;
  stderr: string;
  stdout?: Buffer;
}

/** With no `command`, the hook is told of no tool. */
export async function runHook(
  { event, words: [program = '', ...args], env }: RunnableHook,
  { cwd, session }: LaunchContext,
  command?: string,
): Promise<HookExit> {
  const call = command === undefined ? { tool_input: {} } : { tool_name: 'Bash', tool_input: { command } };
  const input = JSON.stringify({ session_id: session.sessionId, cwd, hook_event_name: event, ...call });
  const running = run(program, args, { cwd, input, env, timeoutMs: HOOK_MS });
  return (await running.catch(logIgnored('run a hook'))) ?? NOT_FOUND;
}

export const isRefusal = ({ code, stdout }: HookExit): boolean =>
  code === BLOCKING_CODE || REFUSING_ANSWER.test(String(stdout));

/** Says so if the hook refuses every command, as one does that asks a program on the laptop and gets no answer. */
export async function refusalOfEverything(hook: RunnableHook, launch: LaunchContext): Promise<string | undefined> {
  if (hook.event !== 'PreToolUse' || !/^\.?\*?$|\bBash\b/.test(hook.matcher ?? '')) return undefined;
  let said = '';
  for (const command of REHEARSAL_COMMANDS) {
    const exit = await runHook(hook, launch, command);
    if (!isRefusal(exit)) return undefined;
    said = clip(exit.stderr.trim(), 300);
  }
  return `refuses even \`pwd\`${said && `: ${said}`}`;
}

/** `what` is what the hook does in the sandbox. */
export const turnedOffGap = (name: string, what: string): SetupGap => ({
  kind: 'hook',
  name,
  reason: `it is off, because in the sandbox it ${what}`,
  fix: 'Send what it needs with --include or --env. It can tell a sandbox by $LIDHOP_SANDBOX.',
  isRule: true,
});
