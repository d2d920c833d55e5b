import { createHash } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import containerfile from '../../../build/Containerfile';
import { LidhopError } from '../../../shared/model/errors';
import { withoutUrlCredentials } from '../../../shared/rules/host-setup';
import { MINUTE } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import type { Row } from '../../system/json-rows';
import { findProgram, outputOf, run, type RunOptions } from '../../system/run';
import { packageInstallCommand } from '../../system/tools';
import { downloadVariables } from '../download-variables';

const ENGINES = ['podman', 'docker'] as const;
const FETCH_MS = 30 * MINUTE;
const ROOTLESS_QUERY = { podman: '{{.Host.Security.Rootless}}', docker: '{{.SecurityOptions}}' };

/** The tag is a hash of the Containerfile, so that a release with a different one builds a new image. */
export const DEFAULT_IMAGE = `localhost/lidhop-sandbox:${createHash('sha256').update(containerfile).digest('hex').slice(0, 12)}`;

export interface ContainerEngine {
  name: (typeof ENGINES)[number];
  isRootless: boolean;
  hasImage: boolean;
}

export const stderrTail = (stderr: string): string =>
  withoutUrlCredentials(stderr).trim().split('\n').slice(-3).join(' ').slice(-600);

export async function installedEngines(): Promise<ContainerEngine['name'][]> {
  const programs = await Promise.all(ENGINES.map((name) => findProgram(name)));
  return ENGINES.filter((_, position) => programs[position]);
}

export async function inspectImage({ name }: Pick<ContainerEngine, 'name'>, image: string): Promise<Row | undefined> {
  const text = await outputOf(name, ['image', 'inspect', image]);
  return text === undefined ? undefined : (JSON.parse(text) as Row[])[0];
}

/** Describes an engine, or says why it can't be used. */
async function probeEngine(name: ContainerEngine['name'], image: string): Promise<ContainerEngine | string> {
  const [info, details] = await Promise.all([
    run(name, ['info', '--format', ROOTLESS_QUERY[name]], { timeoutMs: MINUTE }),
    inspectImage({ name }, image),
  ]);
  if (info.code !== 0) return `${name} does not answer (${stderrTail(info.stderr)})`;
  return { name, isRootless: /^true|rootless/.test(info.stdout.toString()), hasImage: details !== undefined };
}

/** The engine that has the image, or else the first that answers. */
export async function findEngine(image: string): Promise<ContainerEngine> {
  const unusable = (why: string, fix: string): Error => new LidhopError('isolation_unavailable', why, fix);
  // Elsewhere an engine runs in a VM of its own, which neither the warden's sockets nor the host's agents work in.
  if (process.platform !== 'linux') throw unusable('containers need a Linux host', 'Use a Linux host, or a cloud.');
  const answers = await Promise.all((await installedEngines()).map((name) => probeEngine(name, image)));
  const engines = answers.filter((answer) => typeof answer !== 'string');
  const engine = engines.find(({ hasImage }) => hasImage) ?? engines[0];
  if (engine) return engine;
  throw answers.length === 0
    ? unusable('neither Podman nor Docker is installed', await packageInstallCommand('podman'))
    : unusable(
        answers.filter((answer) => typeof answer === 'string').join('; '),
        'Start it, and let this user use it.',
      );
}

async function buildDefault(
  { name }: ContainerEngine,
  hostFolder: string,
  options: RunOptions,
): Promise<{ code: number; stderr: string }> {
  const context = await mkdtemp(join(hostFolder, 'image-'));
  try {
    await writeFile(join(context, 'Dockerfile'), containerfile);
    return await run(name, ['build', '--tag', DEFAULT_IMAGE, context], options);
  } finally {
    await rm(context, { recursive: true, force: true }).catch(logIgnored('remove the image’s build folder'));
  }
}

/** Builds the default image, and pulls any other. */
export async function fetchImage(engine: ContainerEngine, image: string, hostFolder: string): Promise<void> {
  const isDefault = image === DEFAULT_IMAGE;
  // Podman takes the proxy from here. Docker's daemon has its own settings.
  const options = { timeoutMs: FETCH_MS, env: { ...process.env, ...(await downloadVariables(hostFolder)) } };
  const { code, stderr } = await (isDefault
    ? buildDefault(engine, hostFolder, options)
    : run(engine.name, ['pull', image], options));
  if (code === 0) return;
  throw new LidhopError(
    'isolation_unavailable',
    `${engine.name} could not ${isDefault ? 'build' : 'pull'} ${image} (${stderrTail(stderr)})`,
    'Let the host reach the registry, or name an image that it has with --image.',
  );
}
