import { join } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import { JsonFile } from '../../system/json-edit';
import { at } from '../../system/json-rows';
import type { SessionPlace } from '../session-place';
import { type FenceCommands, hasFence, writeFence } from '../hook-file';
import { hooklessCauseOf } from './launch-flags';
import { liveClaudes } from './live';

/** Running sessions pick the change up by themselves. */
export async function setClaudeFence(home: string, commands: FenceCommands | null): Promise<void> {
  await writeFence(join(home, 'settings.json'), commands);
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
    join(home, 'settings.json'),
  ];
  const files = await Promise.all(paths.map(async (path) => (await JsonFile.open(path)).value));
  if (!hasFence(files.at(-1), commands)) return 'Lidhop’s hooks are not in Claude Code’s settings.';
  const areOff = files.map((settings) => at(settings, 'disableAllHooks')).find((value) => value !== undefined);
  return areOff ? 'Claude Code’s settings turn all hooks off ("disableAllHooks").' : null;
}
