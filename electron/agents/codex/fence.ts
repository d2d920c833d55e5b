import { stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { LidhopError } from '../../../shared/model/errors';
import { makePrivateFolder, readText, realPathOrSame } from '../../system/files';
import { JsonFile } from '../../system/json-edit';
import { at, listAt, textAt } from '../../system/json-rows';
import { startTimeOf } from '../../system/processes';
import type { SessionPlace } from '../session-place';
import {
  FENCE_EVENTS,
  type FenceCommands,
  type FenceHook,
  hasFence,
  holdingHooks,
  isFence,
  writeFence,
} from '../hook-file';
import { type DaemonCall, isInDaemon, withServer } from './daemon';
import { positionOf } from './hook-trust';
import { lockHolder } from './live';

const hooksFile = (home: string): string => join(home, 'hooks.json');
/** Lets a session that starts right after `auto on` count as having started after it. */
const CLOCK_SLACK_MS = 1000;

/** Codex shows this once a hook has run for a moment. It is part of what is trusted, so it can't name the sandbox. */
const WHILE_HELD =
  'Lidhop: waiting for your server, which may have taken this session over. To go on here, run in this folder: lidhop keep';

const hooksOf = (commands: FenceCommands | null): FenceHook[] =>
  commands ? holdingHooks(commands).map((hook) => ({ ...hook, statusMessage: WHILE_HELD })) : [];

/** The file's time says which sessions started without the fence, so it stays when the hooks that hold were there already. */
async function writeHooks(home: string, commands: FenceCommands | null): Promise<void> {
  const path = hooksFile(home);
  const earlier = commands && hasFence((await JsonFile.open(path)).value, commands) ? await stat(path) : undefined;
  if ((await writeFence(path, hooksOf(commands))) && earlier) await utimes(path, earlier.atime, earlier.mtime);
}

async function userHooks(call: DaemonCall, home: string): Promise<unknown[]> {
  const [listing] = listAt(await call('hooks/list', { cwds: [home] }), 'data');
  return listAt(listing, 'hooks').filter((hook) => at(hook, 'source') === 'user');
}

const holdsFence = (group: unknown): boolean => listAt(group, 'hooks').some(isFence);

const trustEdit = (hook: unknown, value: object | null): object => ({
  keyPath: `hooks.state.${JSON.stringify(at(hook, 'key'))}`,
  value,
  mergeStrategy: 'replace',
});

/** Codex skips a hook until config.toml trusts it, by its place in the file. Codex's own server makes that edit. */
export async function setCodexFence(home: string, commands: FenceCommands | null): Promise<void> {
  const { value } = await JsonFile.open(hooksFile(home));
  if (!commands && !FENCE_EVENTS.some((event) => listAt(value, 'hooks', event).some(holdsFence))) return;
  await makePrivateFolder(home);
  const isDone = await withServer(home, async (call) => {
    const before = await userHooks(call, home);
    await writeHooks(home, commands);
    const after = await userHooks(call, home);
    const trustedEarlier = (hook: unknown): unknown =>
      before.find((old) => at(old, 'currentHash') === at(hook, 'currentHash') && at(old, 'trustStatus') === 'trusted');
    const edits = [
      ...before.filter(isFence).map((hook) => trustEdit(hook, null)),
      // A hook of the user's that came after Lidhop's has moved up, and keeps the trust that it had.
      ...after.flatMap((hook) => {
        const earlier = trustedEarlier(hook);
        if (!isFence(hook) && (!earlier || at(earlier, 'key') === at(hook, 'key'))) return [];
        const isOff = !isFence(hook) && at(earlier, 'enabled') === false;
        return trustEdit(hook, { trusted_hash: at(hook, 'currentHash'), ...(isOff ? { enabled: false } : {}) });
      }),
    ];
    await call('config/batchWrite', { edits, reloadUserConfig: true });
    return true;
  });
  if (isDone) return;
  if (commands)
    throw new LidhopError(
      'agent_missing',
      'Codex is not on the PATH here, so it can’t be told to trust Lidhop’s hooks.',
      'Install it, then run `lidhop auto on` again.',
    );
  await writeHooks(home, null);
}

function isTrusted(config: unknown, settings: unknown, path: string): boolean {
  return FENCE_EVENTS.every((event) => {
    const group = listAt(settings, 'hooks', event).findIndex(holdsFence);
    const state = at(config, 'hooks', 'state', path + positionOf(event, group, 0));
    return textAt(state, 'trusted_hash') !== undefined && at(state, 'enabled') !== false;
  });
}

async function settingsGap(home: string, commands: FenceCommands): Promise<string | null> {
  const { value } = await JsonFile.open(hooksFile(home));
  if (!hasFence(value, commands)) return 'Lidhop’s hooks are not in Codex’s settings.';
  const config = parse((await readText(join(home, 'config.toml'))) ?? '');
  const paths = [hooksFile(home), hooksFile(await realPathOrSame(home))];
  const isOn = at(config, 'features', 'hooks') !== false && paths.some((known) => isTrusted(config, value, known));
  return isOn ? null : 'Codex’s settings turn Lidhop’s hooks off.';
}

export async function upgradeCodexFence(home: string, commands: FenceCommands): Promise<void> {
  if (!(await settingsGap(home, { ...commands, windows: undefined }))) await setCodexFence(home, commands);
}

export async function codexFenceGap({ home, id }: SessionPlace, commands: FenceCommands): Promise<string | null> {
  const gap = await settingsGap(home, commands);
  if (gap) return gap;
  const holder = (await isInDaemon(home, id)) ? undefined : await lockHolder(home, id);
  if (!holder || startTimeOf(holder) + CLOCK_SLACK_MS > (await stat(hooksFile(home))).mtimeMs) return null;
  throw new LidhopError(
    'fence_missing',
    'This Codex was started before Lidhop’s hooks were added.',
    'Quit it, and run `codex resume`.',
  );
}
