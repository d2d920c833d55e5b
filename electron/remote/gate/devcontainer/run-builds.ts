import { readFile, realpath, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { LidhopError } from '../../../../shared/model/errors';
import { parseDockerfile, renderDockerfile } from '../../../../shared/rules/devcontainer/dockerfile';
import { decodeText, relativeInside } from '../../../system/files';
import { textAt } from '../../../system/json-rows';
import { PROXY_VARIABLES } from './build-network';
import { type Builder, requireImage, runEngine, withRelayNetwork } from './builder';
import { WORK } from './cli';

/** Any other flag is an error. */
const BUILD_FLAGS = {
  file: { type: 'string', short: 'f' },
  tag: { type: 'string', short: 't', multiple: true },
  target: { type: 'string' },
  'build-arg': { type: 'string', multiple: true },
} as const;

/** A path in the CLI's container, as one on the host. */
async function onHost({ folder }: Builder, path: string, kind: 'isFile' | 'isDirectory'): Promise<string> {
  const work = await realpath(join(folder, 'work'));
  const real = await realpath(join(work, relativeInside(WORK, path) ?? '..'));
  if (relativeInside(work, real) !== null && (await stat(real))[kind]()) return real;
  throw new LidhopError(
    'bad_settings',
    `its build reads ${path}, which is outside the repo.`,
    'Move that into the repo.',
  );
}

/** `built` has the ids of the earlier builds' images, by the names that the CLI gave them. Returns the new image's id. */
async function runBuild(
  builder: Builder,
  args: string[],
  network: string,
  built: Map<string, string>,
  tag?: string,
): Promise<string> {
  const { values, positionals } = parseArgs({ args: args.slice(1), options: BUILD_FLAGS, allowPositionals: true });
  // One with no value would be filled in from the host's environment.
  const pairs = (values['build-arg'] ?? []).filter((pair) => /^\w+=/.test(pair));
  const instructions = parseDockerfile(decodeText(await readFile(await onHost(builder, values.file ?? '', 'isFile'))));
  const idOf = async (image: string): Promise<string> =>
    built.get(image) ?? textAt(await requireImage(builder, image), 'Id') ?? '';
  const dockerfile = join(builder.folder, 'Dockerfile');
  const idFile = join(builder.folder, 'image-id');
  const buildArguments = new Map(pairs.map((pair) => pair.split(/=(.*)/s, 2) as [string, string]));
  await writeFile(dockerfile, await renderDockerfile(instructions, buildArguments, idOf));
  const flags = [
    ...[`--file=${dockerfile}`, `--iidfile=${idFile}`, `--network=${network}`, '--force-rm'],
    ...[...pairs, ...PROXY_VARIABLES].map((pair) => `--build-arg=${pair}`),
    ...(builder.engine.name === 'podman' ? ['--http-proxy=false'] : []),
    ...(values.target ? [`--target=${values.target.toLowerCase()}`] : []),
    ...(tag ? [`--tag=${tag}`] : []),
  ];
  await runEngine(
    builder,
    ['build', ...flags, await onHost(builder, positionals[0] ?? '', 'isDirectory')],
    'building its image',
  );
  const id = (await readFile(idFile, 'utf8')).trim();
  for (const name of values.tag ?? []) built.set(name, id);
  return id;
}

/** Runs the builds that the CLI asked for, and gives the last one's image the name `tag`. Returns the ids of the other images. */
export function runBuilds(builder: Builder, builds: string[][], tag: string): Promise<string[]> {
  return withRelayNetwork(builder, async (network) => {
    const built = new Map<string, string>();
    const ids: string[] = [];
    for (const args of builds)
      ids.push(await runBuild(builder, args, network, built, args === builds.at(-1) ? tag : undefined));
    return ids.slice(0, -1);
  });
}
