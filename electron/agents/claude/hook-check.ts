import { resolve } from 'node:path';
import { clip } from '../../../shared/text/plain-text';
import { SECOND } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import { exists } from '../../system/files';
import { keysAt, listAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { run } from '../../system/run';
import type { LaunchContext, SandboxAgent } from '../sandbox-agent';
import { hookFault } from '../rehearsal';
import { readRepoSettings } from './repo-settings';

interface Hook {
  event: string;
  matcher: string;
  command: string;
  /** A hook that has arguments is run without a shell. */
  args: string[];
}

/** What a hook's exit code 2 does at each event where it keeps the agent from working. */
const EFFECT_OF_BLOCKING: Partial<Record<string, string>> = {
  PreToolUse: 'blocks the agent’s tools',
  UserPromptSubmit: 'blocks every prompt',
  Stop: 'keeps the agent from ever finishing',
  SubagentStop: 'keeps subagents from ever finishing',
  PreCompact: 'keeps a long conversation from being compacted',
};
const BLOCKING_CODE = 2;
/** A hook that blocks MCP tools blocks nothing, since a sandbox has none. */
const ONLY_MCP = /^\^?mcp__[^|]*$/;
const SOMETHING_MISSING = /no such file|not found|cannot find|can.?t open|cannot open|does not exist/i;
const NOT_FOUND = { code: 127, stderr: 'not found' };
const HOOK_MS = 10 * SECOND;

function hooksIn(files: Row[]): Hook[] {
  if (files.map((file) => file.disableAllHooks).findLast((value) => value !== undefined)) return [];
  return files.flatMap((file) =>
    keysAt(file, 'hooks').flatMap((event) =>
      listAt(file, 'hooks', event).flatMap((group) =>
        listAt(group, 'hooks').map((hook) => ({
          event,
          matcher: textAt(group, 'matcher') ?? '',
          command: textAt(hook, 'command') ?? '',
          args: textsAt(hook, 'args'),
        })),
      ),
    ),
  );
}

/** A guess, so that only suspect hooks are run out of turn. Running the hook then shows whether it is broken. */
async function namesMissingScript({ command, args }: Hook, { cwd, env }: LaunchContext): Promise<boolean> {
  const words = [command, ...args]
    .join(' ')
    .replace(/["']/g, '')
    .split(/[\s;&|()]+/);
  const paths = words
    .filter((word, position) => /\.(?:py|sh|[cm]?[jt]s|rb|pl)$/.test(word) || (position < 2 && word.includes('/')))
    .map((word) =>
      word.replace(/^(?:~|\$\{?HOME\}?)(?=\/)/, () => env.HOME ?? '').replace(/^\$\{?CLAUDE_PROJECT_DIR\}?\//, ''),
    );
  return (await Promise.all(paths.map((path) => exists(resolve(cwd, path))))).includes(false);
}

export const tryClaudeHooks: SandboxAgent['tryHooks'] = async (launch) => {
  const { cwd, session } = launch;
  const hooks = hooksIn(await readRepoSettings(cwd));
  const warnings = new Set<string>();
  for (const hook of hooks) {
    if (!(await namesMissingScript(hook, launch))) continue;
    const { event, matcher, command, args } = hook;
    const input = JSON.stringify({ session_id: session.sessionId, cwd, hook_event_name: event, tool_input: {} });
    const options = { cwd, input, env: { ...launch.env, CLAUDE_PROJECT_DIR: cwd }, timeoutMs: HOOK_MS };
    const [program = '', ...words] = (args.length > 0 ? [command, ...args] : ['sh', '-c', command]).map((word) =>
      args.length > 0 ? word.replaceAll('${CLAUDE_PROJECT_DIR}', () => cwd) : word,
    );
    const { code, stderr } =
      (await run(program, words, options).catch(logIgnored('run a hook of the repo’s'))) ?? NOT_FOUND;
    if (code === 0 || !SOMETHING_MISSING.test(stderr)) continue;
    const name = [command, ...args].join(' ');
    const blocks = EFFECT_OF_BLOCKING[event];
    if (code === BLOCKING_CODE && blocks && !ONLY_MCP.test(matcher)) throw hookFault(name, blocks, stderr);
    const reason = stderr.split('\n').find((line) => SOMETHING_MISSING.test(line)) ?? '';
    warnings.add(`The repo’s ${event} hook \`${clip(name, 200)}\` does nothing in the sandbox: ${clip(reason, 300)}`);
  }
  return { hasHooks: hooks.length > 0, warnings: [...warnings] };
};
