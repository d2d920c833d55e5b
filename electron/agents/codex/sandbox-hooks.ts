// Gives Codex the hooks that ran on the laptop, all in one layer and trusted there.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { SetupGap } from '../../../shared/model/agent-setup';
import { LidhopError } from '../../../shared/model/errors';
import { shellQuote } from '../../../shared/text/shell-quote';
import { writePrivateFile } from '../../system/files';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { hookInSandbox, hookTable, withVariables } from '../hook-setup';
import { refusalOfEverything, turnedOffGap } from '../hook-trial';
import type { LaunchContext, SandboxAgent } from '../sandbox-agent';
import { holdsPlaceholder, restoreSecrets } from '../setup-secrets';
import type { AppServerClient } from './app-server';
import { type CarriedHook, carriedSetupOf } from './carried-setup';
import { FLAGS_FILE } from './config-layers';
import { mapTable } from './config-tables';
import { hookHash, keyedHooksIn, positionOf } from './hook-trust';
import { repoHooks } from './repo-settings';

const hooksOn = ({ session, hooksOff }: LaunchContext): CarriedHook[] =>
  (carriedSetupOf(session)?.hooks ?? []).filter(({ name }) => !hooksOff.includes(name));

/** The hooks' table goes on Codex's command line, so a command with a secret is read from a file. */
async function hookHere(launch: LaunchContext, carried: CarriedHook, index: number): Promise<Row> {
  const hook = hookInSandbox(carried.hook, launch.pathInSandbox);
  let command = textAt(hook, 'command');
  if (command === undefined) return hook;
  const folders = mapTable(carried.folders, (folder) => launch.pathInSandbox(String(folder))) as Record<string, string>;
  if (folders.PLUGIN_DATA) await mkdir(folders.PLUGIN_DATA, { recursive: true });
  const exports = Object.entries(folders).map(([name, folder]) => `export ${name}=${shellQuote(folder)}; `);
  command = exports.join('') + withVariables(command, folders);
  if (!holdsPlaceholder(command)) return { ...hook, command };
  const file = join(launch.home, 'lidhop', `hook-${launch.position}-${index}.sh`);
  await writePrivateFile(file, restoreSecrets(command, launch.secrets));
  return { ...hook, command: shellQuote('.', file) };
}

/** The `hooks` setting. The repo's own are turned off where they stand, since those that are trusted are among `hooks`. */
export async function hookSettings(launch: LaunchContext): Promise<Row> {
  const listed = await Promise.all(
    hooksOn(launch).map(async (each, index) => ({
      event: each.event,
      matcher: each.matcher,
      hook: await hookHere(launch, each, index),
    })),
  );
  const table = JSON.parse(JSON.stringify(hookTable(listed))) as Row;
  const states = [
    ...keyedHooksIn(restoreSecrets(table, launch.secrets)).map((hook) => [
      FLAGS_FILE + hook.position,
      { trusted_hash: hookHash(hook) },
    ]),
    // Without its hash, Codex's UI would open with a question about a hook that is off.
    ...[...(await repoHooks(launch))].map(([key, hook]) => [key, { enabled: false, trusted_hash: hookHash(hook) }]),
  ];
  return { ...table, state: Object.fromEntries(states) as Row };
}

/** The carried hooks by the keys that Codex has for them. Each is a group of its own. */
function hooksByKey(launch: LaunchContext): Map<string, CarriedHook> {
  const hooks = hooksOn(launch);
  const keyOf = (hook: CarriedHook): string =>
    FLAGS_FILE + positionOf(hook.event, hooks.filter(({ event }) => event === hook.event).indexOf(hook), 0);
  return new Map(hooks.map((hook) => [keyOf(hook), hook]));
}

/** Codex skips a hook without a word if it doesn't accept its trust. Returns the hooks by Codex's numbers for them. */
export async function checkHooks(
  client: Pick<AppServerClient, 'call'>,
  launch: LaunchContext,
): Promise<Map<unknown, CarriedHook>> {
  const wanted = hooksByKey(launch);
  const numbered = new Map<unknown, CarriedHook>();
  if (wanted.size === 0) return numbered;
  const [listing] = listAt(await client.call('hooks/list', { cwds: [launch.cwd] }), 'data');
  for (const [key, hook] of wanted) {
    const known = listAt(listing, 'hooks').find((each) => at(each, 'key') === key);
    if (known) numbered.set(at(known, 'displayOrder'), hook);
    // One that Codex doesn't list at all, as for a bad matcher, it skipped on the laptop too.
    if (known && hook.isRule && at(known, 'trustStatus') !== 'trusted')
      throw new LidhopError(
        'agent_missing',
        `The sandbox’s Codex would not run your hook "${hook.name}".`,
        'Update Lidhop, or turn the hook off with /hooks in Codex.',
      );
  }
  return numbered;
}

/** Codex runs no hook but those that came along. Its driver reports the other faults of those, as they run. */
export const tryCodexHooks: SandboxAgent['tryHooks'] = async (launch, onHasHooks) => {
  const hooks = carriedSetupOf(launch.session)?.hooks ?? [];
  if (hooks.length > 0) await onHasHooks();
  const env = { ...launch.env, CODEX_HOME: launch.home };
  const gaps: SetupGap[] = [];
  for (const [index, hook] of hooks.entries()) {
    const command = hook.isRule && textAt(await hookHere(launch, hook, index), 'command');
    const refusal = command && (await refusalOfEverything({ ...hook, env, words: ['sh', '-c', command] }, launch));
    if (refusal) gaps.push(turnedOffGap(hook.name, refusal));
  }
  return { warnings: [], gaps, hooksOff: gaps.map(({ name }) => name) };
};

/** The gap that a notification of Codex's shows, if it shows one. */
export function gapIn({ method, params }: Row, hooks: ReadonlyMap<unknown, CarriedHook>): SetupGap | undefined {
  if (method === 'mcpServer/startupStatus/updated' && at(params, 'status') === 'failed') {
    const reason = `it did not start: ${textAt(params, 'error') ?? 'Codex gave no reason'}`;
    return { kind: 'mcp-server', name: textAt(params, 'name') ?? '', reason, isRule: false };
  }
  const hook = method === 'hook/completed' ? hooks.get(at(params, 'run', 'displayOrder')) : undefined;
  // These are the shell's codes for a program that it can't find or run. Other failures may happen on the laptop too.
  if (!hook || !/exited with code 12[67]\b/.test(JSON.stringify(at(params, 'run', 'entries')))) return undefined;
  return { kind: 'hook', name: hook.name, reason: 'it needs a program that the sandbox lacks', isRule: hook.isRule };
}
