// What a host can say about a sandbox's tools without starting one.
import { stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { LidhopError } from '../../../../shared/model/errors';
import type { Isolation } from '../../../../shared/model/spec';
import type { Check } from '../../../../shared/protocol/calls';
import { listSome } from '../../../../shared/text/quantities';
import { logIgnored } from '../../../system/debug-log';
import { expandHome, realPathOrSame, unlessMissing } from '../../../system/files';
import { searchPath } from '../../../system/program-path';
import { findProgram } from '../../../system/run';
import { credentialFilesIn } from './credential-files';
import { findHostTools, searchOrder } from './host-tools';
import { privatePlaces } from './private-places';

const FROM_NODE = ['node', 'npm', 'npx'];

/** Refuses a folder that is not there, or that no sandbox may see. */
export async function checkToolFolders(hostFolder: string, folders: readonly string[]): Promise<Check[]> {
  const whyPrivate = await privatePlaces(homedir(), hostFolder);
  const checks: Check[] = [];
  for (const folder of folders) {
    const path = resolve(expandHome(folder));
    const info = await unlessMissing(stat(path)).catch(logIgnored(`look for ${path}`));
    const reason = whyPrivate(path) ?? (info && whyPrivate(await realPathOrSame(path)));
    if (reason)
      throw new LidhopError('usage', `Sandboxes can’t be given ${folder}: ${reason}.`, 'Name the tool’s own folder.');
    if (!info?.isDirectory())
      throw new LidhopError('usage', `The host has no folder ${path}.`, 'Give --tools a path on the host.');
    const hidden = (await credentialFilesIn(path)).map((file) => file.path.slice(path.length + 1));
    const but = hidden.length > 0 ? `, without ${listSome(hidden)}` : '';
    checks.push({ name: 'tools', status: 'ok', detail: `sandboxes can read ${folder}${but}` });
  }
  return checks;
}

/** Those of `names` that a new sandbox has on its PATH before its set-up. Null where that depends on an image. */
export async function programsInSandbox(
  hostFolder: string,
  { isolation, tools = [] }: { isolation: Isolation; tools?: string[] },
  names: readonly string[],
): Promise<string[] | null> {
  if (isolation === 'container' || isolation === 'vm') return null;
  const nodeBin = dirname(process.execPath);
  const isIsolated = isolation === 'bubblewrap';
  // Of the folder that Node is in, an isolated sandbox gets only Node and npm.
  const path = isIsolated ? searchOrder(await findHostTools(hostFolder, tools), '/usr/bin').work : searchPath();
  const plain = names.filter((name) => !name.includes('/'));
  const found = await Promise.all(
    plain.map((name) => findProgram(name, !isIsolated || FROM_NODE.includes(name) ? [...path, nodeBin] : path)),
  );
  return plain.filter((_, position) => found[position]);
}
