import { basename, join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { JsonFile } from '../../system/json-edit';
import { at } from '../../system/json-rows';
import type { SessionPlace } from '../session-place';
import { type FenceCommands, type FenceHook, hasFence, holdingHooks, writeFence } from '../hook-file';
import { hooklessCauseOf } from './launch-flags';
import { liveClaudes } from './live';

const settingsFile = (home: string): string => join(home, 'settings.json');

/**
 * Claude Code shows a hook's `statusMessage` at every tool call, and its `systemMessage` only once all the event's hooks
 * have ended. The message of a FileChanged hook appears at once, above the prompt. That hook's matcher is both the list
 * of paths to watch and a pattern for the changed file's name.
 */
function hooksOf(commands: FenceCommands): FenceHook[] {
  const { file, command } = commands.notice;
  return [...holdingHooks(commands), { event: 'FileChanged', matcher: `${file}|${basename(file)}`, command }];
}

/** Running sessions pick up the hooks that hold by themselves, but watch only the files that they knew of at their start. */
export async function setClaudeFence(home: string, commands: FenceCommands | null): Promise<void> {
  await writeFence(settingsFile(home), commands ? hooksOf(commands) : []);
}

export async function upgradeClaudeFence(home: string, commands: FenceCommands): Promise<void> {
  if (hasFence((await JsonFile.open(settingsFile(home))).value, commands)) await setClaudeFence(home, commands);
}

export async function claudeFenceGap({ home, cwd, id }: SessionPlace, commands: FenceCommands): Promise<string | null> {
  for (const live of (await liveClaudes(home)).filter((session) => session.id === id)) {
    const cause = await hooklessCauseOf(live.process.pid);
    if (!cause) continue;
    const message = `This Claude Code was started with ${cause}, so it runs no hook that could hold it while a sandbox has its session.`;
    throw new LidhopError('fence_skipped', message, `Quit it, and run \`claude --resume ${id}\` without that.`);
  }
  const paths = [
    join(cwd, '.claude', 'settings.local.json'),
    join(cwd, '.claude', 'settings.json'),
    settingsFile(home),
  ];
  const files = await Promise.all(paths.map(async (path) => (await JsonFile.open(path)).value));
  if (!hasFence(files.at(-1), commands)) return 'Lidhop’s hooks are not in Claude Code’s settings.';
  const areOff = files.map((settings) => at(settings, 'disableAllHooks')).find((value) => value !== undefined);
  return areOff ? 'Claude Code’s settings turn all hooks off ("disableAllHooks").' : null;
}
