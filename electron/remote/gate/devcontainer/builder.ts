// The engine's part in building a repo's image. All that it is told has passed through a repo's or a feature's hands.
import { once } from 'node:events';
import { spawn } from 'node:child_process';
import { basename, join } from 'node:path';
import { LidhopError } from '../../../../shared/model/errors';
import { requireImageName } from '../../../../shared/rules/devcontainer/dockerfile';
import { MINUTE } from '../../../../shared/text/quantities';
import { noop } from '../../../system/async';
import { logIgnored } from '../../../system/debug-log';
import { listAt, type Row } from '../../../system/json-rows';
import { exitCodeOf, outputOf } from '../../../system/run';
import type { Exchange } from '../../../wire/peer';
import { runArguments } from '../../isolation/container';
import {
  type ContainerEngine,
  DEFAULT_IMAGE,
  fetchImage,
  inspectImage,
  stderrTail,
} from '../../isolation/container-engine';
import { type BuildNetwork, LINK, PROXY_VARIABLES, RELAY_PROGRAM } from './build-network';

const STEP_MS = 30 * MINUTE;
const KEPT_OUTPUT = 4000;
/** The devcontainer CLI follows an error with its stack, and then repeats it as JSON. */
const CLI_NOISE = /^\s*$|^(?:\[.*?\])?\s+at |^\{"outcome"/;

export interface Builder {
  hostFolder: string;
  engine: ContainerEngine;
  /** A folder for this build alone. Its `link` is mounted in the build's own containers. */
  folder: string;
  network: BuildNetwork;
  exchange: Pick<Exchange, 'write' | 'signal'>;
}

/** Runs the engine, and shows its output to the user. Its input stays open, so that a container ends with this process. */
export async function runEngine({ engine, network, exchange }: Builder, args: string[], doing: string): Promise<void> {
  // Only Docker's older builder can join a container's network. Podman's chroot isolation has the host's.
  const env = { ...process.env, DOCKER_BUILDKIT: '0', BUILDAH_ISOLATION: undefined };
  const child = spawn(engine.name, args, { env, signal: exchange.signal, timeout: STEP_MS });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT);
      exchange.write(text).catch(logIgnored('show a build’s output'));
    });
  if ((await exitCodeOf(child).finally(() => child.stdin.destroy())) === 0) return;
  const [denied] = network.denied;
  const hint = denied
    ? `The network policy refused ${[...network.denied].slice(0, 5).join(', ')}. Add --allow ${denied}.`
    : 'Correct that, or name an image for the host with `lidhop host edit NAME --image REF`.';
  const said = output
    .split('\n')
    .filter((line) => !CLI_NOISE.test(line))
    .join('\n');
  throw new LidhopError('install_failed', `${doing} failed (${stderrTail(said)}).`, hint);
}

/** The start of the command for a container of the default image whose loopback has the build's proxy. */
export function relayContainer({ engine, folder }: Builder, flags: string[]): string[] {
  return [
    ...[...runArguments(engine), '--interactive', `--volume=${join(folder, 'link')}:${LINK}:ro`, ...flags],
    ...[...PROXY_VARIABLES.map((pair) => `--env=${pair}`), '--entrypoint=node', DEFAULT_IMAGE, RELAY_PROGRAM],
  ];
}

/** Gives `work` the value of the engine's --network for a build. */
export async function withRelayNetwork<T>(builder: Builder, work: (network: string) => Promise<T>): Promise<T> {
  const { engine, folder } = builder;
  const name = `lidhop-${basename(folder)}`;
  const relay = spawn(engine.name, relayContainer(builder, [`--name=${name}`]), { stdio: ['pipe', 'pipe', 'ignore'] });
  const exited = exitCodeOf(relay);
  // The container's end is noticed by its exit.
  relay.stdin.on('error', noop);
  try {
    await Promise.race([once(relay.stdout, 'data'), exited]);
    const pid = Number(await outputOf(engine.name, ['container', 'inspect', '--format={{.State.Pid}}', name]));
    if (!(pid > 0)) throw new LidhopError('isolation_unavailable', `${engine.name} can’t start a container.`);
    return await work(engine.name === 'podman' ? `ns:/proc/${pid}/ns/net` : `container:${name}`);
  } finally {
    relay.stdin.end();
    await exited;
  }
}

/** An image's full name, and where its registry is. */
export function locateImage(image: string): { fullName: string; registry: string } {
  const [, registry] = /^([^/]*[.:][^/]*|localhost)\//.exec(image) ?? [];
  const host = registry === undefined || registry === 'docker.io' ? 'registry-1.docker.io' : registry;
  return {
    fullName: registry === undefined ? `docker.io/${image}` : image,
    registry: host.includes(':') ? host : `${host}:443`,
  };
}

/** An image that the build starts from. It is pulled if the host lacks it, and the policy allows its registry. */
export async function requireImage({ engine, network, hostFolder }: Builder, image: string): Promise<Row> {
  const { fullName, registry } = locateImage(requireImageName(image));
  let details = await inspectImage(engine, image);
  if (!details) {
    if (!(await network.allows(registry)))
      throw new LidhopError(
        'install_failed',
        `the network policy does not allow the registry of ${image}.`,
        `Add --allow ${registry}, or pull the image on the host.`,
      );
    await fetchImage(engine, fullName, hostFolder);
    details = (await inspectImage(engine, fullName)) ?? {};
  }
  if (listAt(details, 'Config', 'OnBuild').length === 0) return details;
  throw new LidhopError(
    'bad_settings',
    `${image} has ONBUILD steps, which Lidhop can’t check.`,
    'Start from another image.',
  );
}
