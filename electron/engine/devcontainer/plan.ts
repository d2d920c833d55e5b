// What a handoff makes of the repo's devcontainer.json. A file that can't be used never stops the handoff.
import { createHash } from 'node:crypto';
import { join, posix } from 'node:path';
import { LidhopError } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import type { Tree } from '../../../shared/model/tree';
import {
  CONFIG_FILES,
  configFileSchema,
  honouredPart,
  notUsedWarning,
} from '../../../shared/rules/devcontainer/config';
import { plainLine } from '../../../shared/text/plain-text';
import type { Capture } from '../../checkpoint/capture';
import { readUserFile } from '../../store/user-file';
import { exists } from '../../system/files';
import { buildFilesOf, filesAt } from './build-files';

export interface Devcontainer {
  /** Names all that the image is made from. */
  digest: string;
  configFile: string;
  /** The repo's files that the build reads. */
  tree: Tree;
  /** The files that Lidhop writes for the build, by path. */
  texts: Record<string, string>;
  /** The build's context, which has to exist even if it is empty. */
  context: string;
}

export interface DevcontainerPlan {
  devcontainer?: Devcontainer;
  /** For the preview. */
  notes: string[];
}

/** An editor asks which to use among several named ones. */
async function findConfigFile(root: string, { checkpoint }: Capture): Promise<string | undefined> {
  for (const path of CONFIG_FILES) if (await exists(join(root, path))) return path;
  const named = [...checkpoint.work.keys()].filter((path) => /^\.devcontainer\/[^/]+\/devcontainer\.json$/.test(path));
  if (named.length <= 1) return named[0];
  throw new LidhopError('bad_settings', 'the repo has several.', `Put the one for sandboxes at ${CONFIG_FILES[0]}.`);
}

async function read(root: string, capture: Capture, configFile: string): Promise<DevcontainerPlan> {
  if ((await filesAt(root, capture, configFile, 'file')).size === 0)
    throw new LidhopError('bad_settings', 'it stays behind.', `Name it with --include ${configFile}.`);
  const file = await readUserFile(join(root, configFile), configFileSchema, Infinity);
  if (file.customizations?.lidhop?.enabled === false) return { notes: [] };
  const { config, warnings } = honouredPart(configFile, file);
  const { tree, dockerfile } = await buildFilesOf(root, capture, configFile, config);
  const fromConfig = (path: string): string => posix.relative(posix.dirname(`/${configFile}`), `/${path}`) || '.';
  const build = dockerfile && {
    ...config.build,
    dockerfile: fromConfig(dockerfile.path),
    context: fromConfig(dockerfile.context),
  };
  const texts = {
    [configFile]: JSON.stringify({ ...config, build }),
    ...(dockerfile && { [dockerfile.path]: dockerfile.text }),
  };
  const digest = createHash('sha256')
    .update(JSON.stringify([texts, [...tree].sort()]))
    .digest('hex')
    .slice(0, 32);
  return {
    devcontainer: { digest, configFile, tree, texts, context: dockerfile?.context ?? '' },
    notes: [
      `The sandbox follows ${configFile}. Its image is built on the host, under the same network policy.`,
      ...warnings,
    ],
  };
}

/** An image that the user named for the host wins. */
export async function planDevcontainer(
  host: Host | undefined,
  root: string,
  capture: Capture,
): Promise<DevcontainerPlan> {
  if (host?.isolation !== 'container' || host.image !== undefined) return { notes: [] };
  let configFile: string | undefined;
  try {
    configFile = await findConfigFile(root, capture);
    const plan = configFile === undefined ? { notes: [] } : await read(root, capture, configFile);
    return { ...plan, notes: plan.notes.map(plainLine) };
  } catch (error) {
    if (!(error instanceof LidhopError) || error.code !== 'bad_settings') throw error;
    return { notes: [plainLine(notUsedWarning(configFile ?? 'devcontainer.json', error))] };
  }
}
