import { JsonFile } from '../system/json-edit';
import { at, keysAt, listAt, textAt } from '../system/json-rows';

// Edits a settings file that lists hooks by event, in the shape that Claude Code and Codex share.

export const FENCE_EVENTS = ['PreToolUse', 'UserPromptSubmit'] as const;
export type FenceCommands = Record<(typeof FENCE_EVENTS)[number], string>;

export const FENCE_SCRIPT = 'lidhop-fence.sh';
/** A hook that times out lets the tool run, and a timer may count a weekend's sleep. A timer holds little more than this. */
const TIMEOUT_SECONDS = 2_000_000;

export const isFence = (hook: unknown): boolean => textAt(hook, 'command')?.includes(FENCE_SCRIPT) ?? false;

const hooksFor = (settings: unknown, event: string): unknown[] =>
  listAt(settings, 'hooks', event).flatMap((group) => listAt(group, 'hooks'));

export const hasOwnHooks = (settings: unknown): boolean =>
  keysAt(settings, 'hooks').some((event) => !hooksFor(settings, event).every(isFence));

export const hasFence = (settings: unknown, commands: FenceCommands): boolean =>
  FENCE_EVENTS.every((event) => hooksFor(settings, event).some((hook) => at(hook, 'command') === commands[event]));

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

/** Null removes the fence. Returns whether the file changed. */
export async function writeFence(path: string, commands: FenceCommands | null): Promise<boolean> {
  const file = await JsonFile.open(path);
  if (commands && hasFence(file.value, commands)) return false;
  for (const event of FENCE_EVENTS) {
    removeFence(file, event);
    const hooks = commands && [{ type: 'command', command: commands[event], timeout: TIMEOUT_SECONDS }];
    if (hooks) file.set(['hooks', event, -1], { hooks });
  }
  return file.save();
}
