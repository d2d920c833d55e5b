// The other folders that a session may work in.
import { resolve } from 'node:path';
import { expandHome, realPathOrSame, relativeInside } from '../../system/files';
import { rowsOf, textAt, textsAt } from '../../system/json-rows';
import { shortPath } from '../setup-collector';
import { transcriptOf } from '../transcript';
import type { CarriedSetup } from './carried-setup';
import { RETURN_HOOK } from './closing-rows';
import { claudeFormat } from './format';
import type { SetupSources } from './setting-layers';

/**
 * Only the transcript records /add-dir. But a sandbox can write any folder into it, to have that sent at the next handoff.
 * So what it says before the last return is `unsure`.
 */
async function foldersInTranscript({ setup }: SetupSources): Promise<{ sure: string[]; unsure: string[] }> {
  let folders = { sure: [] as string[], unsure: [] as string[] };
  const transcript = await transcriptOf(claudeFormat, setup.place);
  for await (const row of rowsOf(transcript, ['"additionalWorkingDirectories"', `"hookName":"${RETURN_HOOK}"`])) {
    if (row.isSidechain === true) continue;
    if (textAt(row.attachment ?? row, 'hookName') === RETURN_HOOK)
      folders = { sure: [], unsure: [...folders.sure, ...folders.unsure] };
    if (textAt(row, 'attachment', 'type') === 'environment')
      folders = { sure: textsAt(row, 'attachment', 'snapshot', 'additionalWorkingDirectories'), unsure: [] };
  }
  return folders;
}

export async function carryFolders(sources: SetupSources): Promise<CarriedSetup['folders']> {
  const { setup, settings, flags } = sources;
  const realPaths = async (paths: string[]): Promise<string[]> => [
    ...new Set(await Promise.all(paths.map((path) => realPathOrSame(resolve(setup.place.cwd, expandHome(path)))))),
  ];
  const { sure, unsure } = await foldersInTranscript(sources);
  const allowed = await realPaths(textsAt(settings, 'permissions', 'additionalDirectories'));
  const ofSession = (await realPaths(sure)).filter((path) => !allowed.includes(path));
  const added = await realPaths([...flags.valuesOf('--add-dir'), ...ofSession]);
  const isOutside = (path: string): boolean => relativeInside(setup.place.repo, path) === null;
  setup.extraFolders.push(...[...added, ...allowed].filter(isOutside));
  for (const path of (await realPaths(unsure)).filter((each) => isOutside(each) && !setup.extraFolders.includes(each)))
    setup.leave(
      { kind: 'folder', name: shortPath(path) },
      'the session last had it in a sandbox, and not since it came home',
      {
        fix: 'To send it, open the session with --add-dir.',
      },
    );
  return { added, allowed };
}
