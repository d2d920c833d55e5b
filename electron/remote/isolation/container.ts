import { createHash } from 'node:crypto';
import { cpus } from 'node:os';
import { LidhopError } from '../../../shared/model/errors';
import { type SizeName, SIZES } from '../../../shared/model/spec';
import { GIGABYTE, MINUTE } from '../../../shared/text/quantities';
import { logIgnored } from '../../system/debug-log';
import { run } from '../../system/run';
import type { SandboxPaths } from '../paths';
import { type ContainerEngine, DEFAULT_IMAGE, findEngine, installedEngines, stderrTail } from './container-engine';
import { findBuiltStart } from './devcontainer-images';
import { keeperArguments, type Launcher, writeEtc } from './launch';
import { ISOLATED_PROGRAM, isolatedLayout, prepareMounts } from './layout';
import { redirectContainer } from './redirect';
import { showsLimits } from './sizes';

const MOST_PROCESSES = 4096;
const NEEDED_TOOLS = ['git', 'tmux', 'node'];
/** These are blanked: an engine copies the host's proxy settings into a container, and they can hold a password. */
const PROXIES = ['http', 'https', 'ftp', 'all', 'no'].flatMap((kind) => [
  `${kind}_proxy`,
  `${kind.toUpperCase()}_PROXY`,
]);

/** A script that prints one line of missing tools, then the limits as cgroups 2 or 1 state them. */
const PROBE = [
  `for tool in ${NEEDED_TOOLS.join(' ')}; do command -v $tool >/dev/null || printf '%s ' $tool; done; echo`,
  'cd /sys/fs/cgroup && cat memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us',
  'true',
].join('\n');

/** Docker refuses more processors than the host has. */
const usableCpus = (size: SizeName): number => Math.min(SIZES[size].cpus, cpus().length || Infinity);

function limitArguments(size: SizeName): string[] {
  const memory = SIZES[size].gibibytes * GIGABYTE;
  return [
    `--memory=${memory}`,
    `--memory-swap=${memory}`,
    `--cpus=${usableCpus(size)}`,
    `--pids-limit=${MOST_PROCESSES}`,
  ];
}

/**
 * The container's user is the host's, so that the warden can read and remove what it writes. In a rootless engine,
 * that user is root inside.
 */
export function userOf({ isRootless }: ContainerEngine): [uid: number, gid: number] {
  return isRootless ? [0, 0] : [process.getuid?.() ?? 0, process.getgid?.() ?? 0];
}

export function runArguments(engine: ContainerEngine): string[] {
  return [
    ...['run', '--rm', '--init', '--pull=never', '--network=none', '--hostname=sandbox', '--workdir=/'],
    ...['--cap-drop=ALL', '--security-opt=no-new-privileges', `--user=${userOf(engine).join(':')}`],
    // SELinux would keep the container from the warden's sockets, and relabelling the mounts would change the
    // host's own files.
    '--security-opt=label=disable',
    // The engine would otherwise log the keeper's pipe, checkpoints and all.
    '--log-driver=none',
    ...PROXIES.map((name) => `--env=${name}=`),
  ];
}

export interface ContainerTrial {
  /** The flags that limit the container's size. Empty if the engine refuses to start with them. */
  limits: string[];
  sizeEnforced: boolean;
}

export class MissingImageError extends LidhopError {
  constructor(engine: ContainerEngine, image: string) {
    super('isolation_unavailable', `${engine.name} does not have the image ${image}`, 'Run `lidhop host setup`.');
  }
}

/** Starts a real container. An engine may take limits and ignore them, so only what the kernel says inside counts. */
export async function tryContainer(engine: ContainerEngine, image: string, size: SizeName): Promise<ContainerTrial> {
  const unusable = (why: string, fix: string): Error => new LidhopError('isolation_unavailable', why, fix);
  if (!engine.hasImage) throw new MissingImageError(engine, image);
  let lastStderr = '';
  for (const limits of [limitArguments(size), []]) {
    const args = [...runArguments(engine), ...limits, '--entrypoint=sh', image, '-c', PROBE];
    const { code, stdout, stderr } = await run(engine.name, args, { timeoutMs: MINUTE });
    lastStderr = stderr;
    if (code !== 0) continue;
    const [missing = '', ...report] = stdout.toString().split('\n');
    if (missing.trim())
      throw unusable(`the image ${image} lacks ${missing.trim().replaceAll(' ', ', ')}`, 'Add that to the image.');
    return { limits, sizeEnforced: showsLimits(report.join(' '), { ...SIZES[size], cpus: usableCpus(size) }) };
  }
  throw unusable(`${engine.name} can’t start a container (${stderrTail(lastStderr)})`, `Check \`${engine.name} run\`.`);
}

/** Two users of one engine may have sandboxes with the same id. */
const containerName = ({ folder }: SandboxPaths, id: string): string =>
  `lidhop-${id}-${createHash('sha256').update(folder).digest('hex').slice(0, 8)}`;

async function removeWith(engine: ContainerEngine['name'], name: string): Promise<void> {
  // A paused container can't be killed, and Podman's forced removal first waits ten seconds for it to stop.
  for (const verb of [['unpause'], ['kill'], ['rm', '--force']])
    await run(engine, [...verb, name], { timeoutMs: MINUTE }).catch(logIgnored(`remove a container with ${engine}`));
}

/** A container ends with its warden, unless it was paused. */
export async function removeContainer(paths: SandboxPaths, id: string): Promise<void> {
  for (const engine of await installedEngines()) await removeWith(engine, containerName(paths, id));
}

export const launchContainer: Launcher = async (paths, spec, programs) => {
  const image = spec.image ?? DEFAULT_IMAGE;
  const name = containerName(paths, spec.id);
  const engine = await findEngine(image);
  const [{ limits, sizeEnforced }] = await Promise.all([
    tryContainer(engine, image, spec.size),
    removeWith(engine.name, name),
    writeEtc(paths, ...userOf(engine)),
  ]);
  const layout = isolatedLayout(spec, programs);
  const start = (await findBuiltStart(paths.hostFolder, engine, spec, layout.repo)) ?? {
    image,
    node: 'node',
    variables: [],
    mounts: [],
  };
  const volumes = [...(await prepareMounts(paths, spec, layout, programs)), ...start.mounts].map(
    ({ source, target, isWritable }) => `--volume=${source}:${target}:${isWritable ? 'rw' : 'ro'}`,
  );
  const control = async (verb: 'pause' | 'unpause'): Promise<void> => {
    const { code, stderr } = await run(engine.name, [verb, name], { timeoutMs: MINUTE });
    if (code === 0) return;
    const message = `${engine.name} can’t ${verb} the container: ${stderrTail(stderr)}`;
    throw new LidhopError('isolation_unavailable', message, '`lidhop stop` keeps its files and its session.');
  };
  return {
    layout,
    sizeEnforced,
    command: [
      ...[engine.name, ...runArguments(engine), ...limits, ...volumes, '--interactive', `--name=${name}`],
      ...[...start.variables, `HOME=${layout.home}`, 'USER=agent'].map((pair) => `--env=${pair}`),
      ...[`--entrypoint=${start.node}`, start.image],
      ...keeperArguments(ISOLATED_PROGRAM),
    ],
    redirect: (ports) => redirectContainer(ports, { engine: engine.name, image, network: `container:${name}` }),
    controls: {
      freeze: () => control('pause'),
      thaw: () => control('unpause'),
      kill: () => removeWith(engine.name, name),
    },
  };
};
