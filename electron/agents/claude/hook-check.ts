import { resolve } from 'node:path';
import type { SetupGap } from '../../../shared/model/agent-setup';
import { clip } from '../../../shared/text/plain-text';
import { exists } from '../../system/files';
import { asRow, textAt, textsAt } from '../../system/json-rows';
import { hookInSandbox, hookItem, hooksIn, type ListedHook, withVariables } from '../hook-setup';
import { BLOCKING_CODE, isRefusal, refusalOfEverything, runHook, type RunnableHook, turnedOffGap } from '../hook-trial';
import { hookFault } from '../rehearsal';
import type { LaunchContext, SandboxAgent } from '../sandbox-agent';
import { overridesOf } from './launch';
import { layersOf } from './launch-settings';
import { setupOf } from './launch-setup';
import { mergeSettings } from './setting-layers';
import { canBlock } from './setup-hooks';

interface Hook extends ListedHook {
  /** What the preview called it. */
  name: string;
  isOfRepo: boolean;
  pluginFolder?: string;
}

/** What a hook's exit code 2 does at each event where it keeps the agent from working. */
const EFFECT_OF_BLOCKING: Partial<Record<string, string>> = {
  PreToolUse: 'blocks the agent’s tools',
  UserPromptSubmit: 'blocks every prompt',
  Stop: 'keeps the agent from ever finishing',
  SubagentStop: 'keeps subagents from ever finishing',
  PreCompact: 'keeps a long conversation from being compacted',
};
const ONLY_MCP = /^\^?mcp__[^|]*$/;
const SOMETHING_MISSING = /no such file|not found|no module named|cannot find|can.?t open|cannot open|does not exist/i;

const wordsOf = ({ hook }: Hook): string[] => [textAt(hook, 'command') ?? '', ...textsAt(hook, 'args')];

/** The hooks that run a command. One of the repo's that has a copy among the user's is tried as that copy. */
async function hooksOf(launch: LaunchContext): Promise<Hook[]> {
  const { user, repo, overrides } = await layersOf(launch);
  if (mergeSettings(user, ...repo, overrides).disableAllHooks) return [];
  const setup = setupOf(launch);
  const carried = [{ hooks: setup?.hooks ?? [], folder: undefined }, ...(setup?.plugins ?? [])].flatMap(
    ({ hooks, folder }) =>
      hooks.map(({ event, matcher, hook, name }) => ({
        ...{ event, matcher, name, isOfRepo: false },
        hook: hookInSandbox(hook, launch.pathInSandbox),
        pluginFolder: folder && launch.pathInSandbox(folder),
      })),
  );
  const ofRepo = repo
    .flatMap(({ hooks }) => hooksIn(hooks))
    .map((listed) => ({ ...listed, name: hookItem(listed).name, isOfRepo: true }))
    .filter(({ name }) => !carried.some((copy) => copy.name === name));
  return [...ofRepo, ...carried].filter(({ hook }) => 'command' in hook);
}

/** A guess, so that only suspect hooks are run out of turn. Running the hook then shows whether it is broken. */
async function namesMissingScript(hook: Hook, { cwd, env }: LaunchContext): Promise<boolean> {
  const words = wordsOf(hook)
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

async function asRunnable(hook: Hook, launch: LaunchContext): Promise<RunnableHook> {
  const { cwd, home } = launch;
  const { user, repo, overrides } = await layersOf(launch);
  const settings = mergeSettings(user, ...repo, overrides, (await overridesOf(launch)).settings);
  const variables = { CLAUDE_PROJECT_DIR: cwd, CLAUDE_CONFIG_DIR: home, CLAUDE_PLUGIN_ROOT: hook.pluginFolder };
  const given = wordsOf(hook);
  return {
    ...hook,
    env: { ...launch.env, ...(asRow(settings.env) as NodeJS.ProcessEnv), ...variables },
    // A hook that has arguments is run without a shell.
    words: given.length > 1 ? given.map((word) => withVariables(word, variables)) : ['sh', '-c', ...given],
  };
}

export const tryClaudeHooks: SandboxAgent['tryHooks'] = async (launch, onHasHooks) => {
  const hooks = await hooksOf(launch);
  if (hooks.length > 0) await onHasHooks();
  const hasServers = Object.keys(setupOf(launch)?.servers ?? {}).length > 0;
  const warnings = new Set<string>();
  const gaps: SetupGap[] = [];
  const hooksOff: string[] = [];
  const turnOff = ({ name }: Hook, what: string): void => {
    hooksOff.push(name);
    gaps.push(turnedOffGap(name, what));
  };
  for (const hook of hooks) {
    const { event, matcher = '', name, isOfRepo } = hook;
    // A hook that lacks a library fails, and Claude Code then lets the call through without a word. A hook at any other
    // event may announce something, so it is not run unless it is suspect.
    const isTried = isOfRepo ? await namesMissingScript(hook, launch) : event === 'PreToolUse';
    if (!isTried) continue;
    const runnable = await asRunnable(hook, launch);
    const exit = await runHook(runnable, launch);
    const { code, stderr } = exit;
    if (code === 0 || !SOMETHING_MISSING.test(stderr)) {
      const refusal = !isOfRepo && isRefusal(exit) && (await refusalOfEverything(runnable, launch));
      if (refusal) turnOff(hook, refusal);
      continue;
    }
    const command = wordsOf(hook).join(' ');
    const reason = clip(stderr.split('\n').find((line) => SOMETHING_MISSING.test(line)) ?? '', 300);
    const blocks = code === BLOCKING_CODE && (hasServers || !ONLY_MCP.test(matcher)) && EFFECT_OF_BLOCKING[event];
    if (blocks && isOfRepo) throw hookFault(command, blocks, stderr);
    if (blocks) turnOff(hook, `${blocks}: ${reason}`);
    else if (isOfRepo)
      warnings.add(`The repo’s ${event} hook \`${clip(command, 200)}\` does nothing in the sandbox: ${reason}`);
    else gaps.push({ kind: 'hook', name, reason: `it fails in the sandbox: ${reason}`, isRule: canBlock(hook) });
  }
  return { warnings: [...warnings], gaps, hooksOff };
};
