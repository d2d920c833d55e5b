// The images that a host has built for repos' devcontainer.json, each under the digest of what it was made from.
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { type HostProgram, hostProgramSchema } from '../../../shared/model/host-programs';
import type { Spec } from '../../../shared/model/spec';
import { imageLinksFolder, RUNTIME_FOLDER } from '../../../shared/rules/host-setup';
import { containerVariables, sandboxSettingsSchema } from '../../../shared/rules/devcontainer/settings';
import { exists, readText, writeJson } from '../../system/files';
import { parseRow } from '../../system/json-rows';
import { type ContainerEngine, inspectImage } from './container-engine';
import type { Mount } from './layout';

const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';

const builtImageSchema = z.object({
  id: z.string(),
  /** `NAME=value` */
  variables: z.array(z.string()),
  settings: z.array(sandboxSettingsSchema),
  /** What a sandbox needs and the image doesn't have. Lidhop's own copies are mounted in their place. */
  lacking: z.array(hostProgramSchema),
  warnings: z.array(z.string()),
});
export type BuiltImage = z.infer<typeof builtImageSchema>;

export const devcontainersFolder = (hostFolder: string): string => join(hostFolder, 'devcontainers');
export const builtImageFile = (hostFolder: string, digest: string): string =>
  join(devcontainersFolder(hostFolder), `${digest}.v1.json`);

export async function findBuiltImage(
  hostFolder: string,
  engine: ContainerEngine,
  digest: string,
): Promise<BuiltImage | undefined> {
  const image = builtImageSchema.safeParse(parseRow((await readText(builtImageFile(hostFolder, digest))) ?? '')).data;
  return image && (await inspectImage(engine, image.id)) && image;
}

export const saveBuiltImage = (hostFolder: string, digest: string, image: BuiltImage): Promise<void> =>
  writeJson(builtImageFile(hostFolder, digest), image);

/** Those of the programs that an image lacks which have not been installed for it yet. */
export async function programsToInstall(hostFolder: string, { lacking }: BuiltImage): Promise<HostProgram[]> {
  const areThere = await Promise.all(
    lacking.map((program) => exists(join(hostFolder, RUNTIME_FOLDER, imageLinksFolder(program), program))),
  );
  return lacking.filter((_, position) => !areThere[position]);
}

export interface ContainerStart {
  image: string;
  /** The Node that runs the keeper. */
  node: string;
  /** `NAME=value` */
  variables: string[];
  mounts: Mount[];
}

export async function startFrom(hostFolder: string, image: BuiltImage, repo: string): Promise<ContainerStart> {
  const variables = containerVariables(image.settings, image.variables, repo);
  // conda's programs know their own path.
  const runtime = join(await realpath(hostFolder), RUNTIME_FOLDER);
  const folders = (programs: HostProgram[]): string[] =>
    programs
      .filter((program) => image.lacking.includes(program))
      .map((program) => join(runtime, imageLinksFolder(program)));
  const [nodeFolder] = folders(['node']);
  // The project goes on with the image's own Node, however old that is.
  const path = [...folders(['git', 'tmux']), variables.get('PATH') ?? DEFAULT_PATH, ...folders(['node'])];
  return {
    image: image.id,
    node: nodeFolder === undefined ? 'node' : join(nodeFolder, 'node'),
    variables: Array.from(variables.set('PATH', path.join(':')), (pair) => pair.join('=')),
    mounts: image.lacking.length > 0 ? [{ source: runtime, target: runtime }] : [],
  };
}

/** Undefined if the sandbox has no devcontainer.json, or its image could not be made ready, or has since been removed. */
export async function findBuiltStart(
  hostFolder: string,
  engine: ContainerEngine,
  spec: Spec,
  repo: string,
): Promise<ContainerStart | undefined> {
  if (spec.devcontainer === undefined || spec.image !== undefined) return undefined;
  const image = await findBuiltImage(hostFolder, engine, spec.devcontainer);
  return image && (await programsToInstall(hostFolder, image)).length === 0
    ? startFrom(hostFolder, image, repo)
    : undefined;
}
