// Builds the image of a repo's devcontainer.json from the files that the laptop sends. Nothing is read from a sandbox.
import { mkdir, mkdtemp, readFile, rm, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type * as z from 'zod';
import type { HOST_CALLS } from '../../../../shared/protocol/calls';
import { sandboxSettingsSchema } from '../../../../shared/rules/devcontainer/settings';
import { HOUR } from '../../../../shared/text/quantities';
import { extract } from '../../../system/archive';
import { logIgnored } from '../../../system/debug-log';
import { listFolder, lstatIfExists, readText } from '../../../system/files';
import { parseRow } from '../../../system/json-rows';
import { removeFolder } from '../../../system/remove-folder';
import { outputOf } from '../../../system/run';
import type { Exchange } from '../../../wire/peer';
import { userOf } from '../../isolation/container';
import { type ContainerEngine, DEFAULT_IMAGE, findEngine } from '../../isolation/container-engine';
import {
  type BuiltImage,
  builtImageFile,
  devcontainersFolder,
  findBuiltImage,
  programsToInstall,
  saveBuiltImage,
} from '../../isolation/devcontainer-images';
import { withInstallLock } from '../../npm-install';
import { sandboxesFolder, sandboxPaths } from '../../paths';
import { openBuildNetwork } from './build-network';
import { askForBuilds } from './cli';
import { examineImage } from './examine';
import { runBuilds } from './run-builds';

type Call = typeof HOST_CALLS.buildDevcontainer;
type Order = z.infer<Call['params']>;

const UNUSED_MS = 7 * 24 * HOUR;
const BUILD_FOLDER = 'build-';

const tagOf = (digest: string): string => `localhost/lidhop-devcontainer:${digest}`;

async function build(
  hostFolder: string,
  engine: ContainerEngine,
  { digest, configFile, network: policy, limits }: Order,
  exchange: Exchange,
): Promise<BuiltImage> {
  const folder = await mkdtemp(join(devcontainersFolder(hostFolder), BUILD_FOLDER));
  for (const name of ['link', 'work/tmp']) await mkdir(join(folder, name), { recursive: true });
  const network = await openBuildNetwork(join(folder, 'link'), policy);
  try {
    await writeFile(join(folder, 'link', 'passwd'), `agent:x:${userOf(engine).join(':')}::/:/bin/sh\n`);
    const repo = join(folder, 'work', 'repo');
    await extract({ archive: exchange.input, target: repo, limits, allowsGit: false, replace: (path) => rm(path) });
    // The repo's variables and commands don't pass through the CLI, which would fill in its own paths.
    const config = parseRow(await readFile(join(repo, configFile))) ?? {};
    const forCli = Object.entries(config).filter(([name]) => !(name in sandboxSettingsSchema.shape));
    await writeFile(join(repo, configFile), JSON.stringify(Object.fromEntries(forCli)));

    const builder = { hostFolder, engine, folder, network, exchange };
    const helpers = await runBuilds(builder, await askForBuilds(builder, configFile), tagOf(digest));
    for (const id of helpers) await outputOf(engine.name, ['rmi', id]);
    return await examineImage(hostFolder, engine, tagOf(digest), config);
  } finally {
    network.close();
    await removeFolder(folder).catch(logIgnored('remove a build’s folder'));
  }
}

/** Removes what a killed build left, and the images that no sandbox has and no handoff has asked for in a week. */
async function removeUnused(hostFolder: string, engine: ContainerEngine): Promise<void> {
  const ids = await listFolder(sandboxesFolder(hostFolder));
  const states = await Promise.all(ids.map((id) => readText(sandboxPaths(hostFolder, id).state)));
  for (const name of await listFolder(devcontainersFolder(hostFolder))) {
    const path = join(devcontainersFolder(hostFolder), name);
    if (name.startsWith(BUILD_FOLDER)) await removeFolder(path);
    const [, digest] = /^([0-9a-f]+)\.v1\.json$/.exec(name) ?? [];
    if (digest === undefined || states.some((state) => state?.includes(digest))) continue;
    if (Date.now() - ((await lstatIfExists(path))?.mtimeMs ?? 0) < UNUSED_MS) continue;
    await rm(path);
    await outputOf(engine.name, ['rmi', tagOf(digest)]);
  }
}

export async function buildDevcontainer(
  hostFolder: string,
  order: Order,
  exchange: Exchange,
): Promise<z.infer<Call['result']>> {
  const { digest } = order;
  const engine = await findEngine(DEFAULT_IMAGE);
  const findBuilt = (): Promise<BuiltImage | undefined> => findBuiltImage(hostFolder, engine, digest);
  const buildOnce = async (): Promise<BuiltImage> => {
    await mkdir(devcontainersFolder(hostFolder), { recursive: true });
    await removeUnused(hostFolder, engine).catch(logIgnored('remove unused images'));
    const image = (await findBuilt()) ?? (await build(hostFolder, engine, order, exchange));
    await saveBuiltImage(hostFolder, digest, image);
    return image;
  };
  const image = (await findBuilt()) ?? (await withInstallLock(devcontainersFolder(hostFolder), buildOnce));
  await utimes(builtImageFile(hostFolder, digest), new Date(), new Date());
  return { warnings: image.warnings, lacking: await programsToInstall(hostFolder, image) };
}
