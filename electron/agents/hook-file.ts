import { JsonFile } from '../system/json-edit';
import { at, keysAt, listAt, textAt } from '../system/json-rows';

// Edits a settings file that lists hooks by event, in the shape that Claude Code and Codex share.

export const FENCE_EVENTS = ['PreToolUse', 'UserPromptSubmit'] as const;
type CommandsByEvent = Record<(typeof FENCE_EVENTS)[number], string>;
export interface FenceCommands extends CommandsByEvent {
  /** On Windows, for an agent that runs its hooks in PowerShell or cmd.exe there. */
  windows?: CommandsByEvent;
  /** The fence rewrites `file` every second while it holds a step. `command` then prints why, as a `systemMessage`. */
  notice: { file: string; command: string };
}

export interface FenceHook {
  event: string;
  matcher?: string;
  command: string;
  commandWindows?: string;
  statusMessage?: string;
}

export const FENCE_SCRIPT = 'lidhop-fence.sh';
/** A hook that times out lets the tool run, and a timer may count a weekend's sleep. A timer holds little more than this. */
const TIMEOUT_SECONDS = 2_000_000;

export const isFence = (hook: unknown): boolean => textAt(hook, 'command')?.includes(FENCE_SCRIPT) ?? false;

const hooksFor = (settings: unknown, event: string): unknown[] =>
  listAt(settings, 'hooks', event).flatMap((group) => listAt(group, 'hooks'));

/** The hooks that hold a step. They alone make a session protected. Every release has had the same `command`s. */
export const holdingHooks = (commands: FenceCommands): FenceHook[] =>
  FENCE_EVENTS.map((event) => ({ event, command: commands[event], commandWindows: commands.windows?.[event] }));

export const hasHooks = (settings: unknown, wanted: readonly FenceHook[]): boolean =>
  wanted.every((hook) =>
    hooksFor(settings, hook.event).some((present) =>
      (['command', 'commandWindows', 'statusMessage'] as const).every(
        (key) => !hook[key] || at(present, key) === hook[key],
      ),
    ),
  );

export const hasFence = (settings: unknown, commands: FenceCommands): boolean =>
  hasHooks(settings, holdingHooks(commands));

function removeFence(file: JsonFile, event: string): void {
  const groups = listAt(file.value, 'hooks', event);
  if (!hooksFor(file.value, event).some(isFence)) return;
  if (hooksFor(file.value, event).every(isFence)) {
    return file.set(keysAt(file.value, 'hooks').length === 1 ? ['hooks'] : ['hooks', event], undefined);
  }
  // The whole list is written again: the library misplaces a bracket when it removes the last item of a one-line list.
  const others = groups.flatMap((group) => {
    const hooks = listAt(group, 'hooks').filter((hook) => !isFence(hook));
    return hooks.length > 0 ? [{ ...(group as object), hooks }] : [];
  });
  file.set(['hooks', event], others);
}

/** Replaces Lidhop's hooks with `wanted`, which may be none. Returns whether the file changed. */
export async function writeFence(path: string, wanted: readonly FenceHook[]): Promise<boolean> {
  const file = await JsonFile.open(path);
  if (wanted.length > 0 && hasHooks(file.value, wanted)) return false;
  for (const event of keysAt(file.value, 'hooks')) removeFence(file, event);
  for (const { event, matcher, ...hook } of wanted)
    file.set(['hooks', event, -1], { matcher, hooks: [{ type: 'command', ...hook, timeout: TIMEOUT_SECONDS }] });
  return file.save();
}
