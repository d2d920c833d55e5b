import { spawn } from 'node:child_process';
import { chmodSync, existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../build/setup.mjs';
import { IMAGE_FILES } from '../../build/test-image.mjs';
import { asHost, hostUserFolder } from './host.mjs';
import { writeFiles } from './laptop.mjs';
import { LAB } from './places.mjs';
import { runOk, until } from './processes.mjs';

/** The image that build/Containerfile starts from. The lab imports its own image under this name. */
export const BASE_IMAGE = /^FROM (\S+)/m.exec(readFileSync(join(root, 'build/Containerfile'), 'utf8'))[1];

// runc, since crun refuses a machine with both kinds of cgroups. A build shares the lab's loopback, having no other network.
const SETTINGS = `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
netns = "host"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
`;

function prepare(folder) {
  writeFiles(folder, {
    'containers.conf': SETTINGS,
    'storage.conf': `[storage]\ndriver = "overlay"\ngraphroot = "${folder}/images"\nrunroot = "${folder}/run"\nrootless_storage_path = "${folder}/images"\n`,
  });
  return { CONTAINERS_CONF: join(folder, 'containers.conf'), CONTAINERS_STORAGE_CONF: join(folder, 'storage.conf') };
}

const importImage = (podman) => podman(['import', '-', BASE_IMAGE], { input: readFileSync(IMAGE_FILES) });

/** Rootful Podman behind a socket, as a server's user would have Docker. `env` leads a client to it. */
export async function startPodman() {
  const folder = mkdtempSync(join(LAB, 'p-'));
  chmodSync(folder, 0o755);
  const env = { PATH: `${LAB}/bin`, HOME: folder, ...prepare(folder) };
  const socket = join(folder, 'socket');
  const podman = (args, options) => runOk('podman', args, { env, ...options });
  await importImage(podman);
  // When a container runs out of memory, Podman leaves a file in its working folder.
  const options = { env, cwd: folder, stdio: 'ignore' };
  const service = spawn('podman', ['system', 'service', '--time=0', `unix://${socket}`], options);
  await until('Podman listens', () => existsSync(socket));
  chmodSync(socket, 0o666);
  return {
    podman,
    env: { CONTAINER_HOST: `unix://${socket}` },
    containers: async (id) =>
      (await podman(['ps', '--all', '--format={{.State}}', `--filter=name=lidhop-${id}-`]))
        .toLowerCase()
        .split('\n')
        .filter(Boolean),
    // A paused container would outlive the lab.
    close: () => podman(['rm', '--all', '--force', '--time=0']).finally(() => service.kill('SIGKILL')),
  };
}

/** The lab's SSH user's own Podman. Returns the variables that it needs. */
export async function prepareRootless(folder) {
  const env = { ...prepare(hostUserFolder(folder)), XDG_RUNTIME_DIR: hostUserFolder(join(folder, 'xdg')) };
  const home = { PATH: `${LAB}/bin`, HOME: folder };
  await importImage((args, options) =>
    runOk('podman', args, asHost({ env: { ...home, ...env }, cwd: '/', ...options })),
  );
  return env;
}
