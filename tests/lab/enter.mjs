// Runs a Node program inside the lab: namespaces with only loopback, their own processes, and scratch homes.
// When the program ends, the kernel ends everything that it started.
import { spawn, spawnSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { homedir, tmpdir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { agentsFolder, fail, root } from '../../build/setup.mjs';
import { removeBusyFolder } from './files.mjs';
import { ACCOUNT, HOST_UID, IS_THOROUGH, LAB } from './places.mjs';

const SYSTEM_FOLDERS = ['/usr/bin', '/usr/sbin', '/bin', '/sbin'];
const NODE_PROGRAMS = ['node', 'npm', 'npx'];
const AGENT_PROGRAMS = ['claude', 'codex'];
/** Left off the lab's PATH, since these clients would reach the user's own container engine or cloud account. */
const CLIENTS = ['docker', 'sbx'];
const PRIVATE = [
  '.docker',
  '.e2b',
  '.claude',
  '.claude.json',
  '.codex',
  '.ssh',
  '.lidhop',
  '.local/share/lidhop',
  '.local/share/keyrings',
];

/** The lab's PATH: the system's programs, this Node, and never an agent that happens to be installed. */
function linkPrograms(bin, nodePrefix) {
  mkdirSync(bin);
  const linked = new Set([...AGENT_PROGRAMS, ...NODE_PROGRAMS, ...CLIENTS]);
  for (const folder of SYSTEM_FOLDERS.filter(existsSync)) {
    for (const name of readdirSync(folder).filter((program) => !linked.has(program))) {
      symlinkSync(join(folder, name), join(bin, name));
      linked.add(name);
    }
  }
  for (const name of NODE_PROGRAMS) symlinkSync(join(nodePrefix, 'bin', name), join(bin, name));
  if (ACCOUNT?.provider !== 'docker-cloud') return;
  const sbx = process.env.PATH.split(':')
    .map((folder) => join(folder, 'sbx'))
    .find(existsSync);
  symlinkSync(sbx ?? fail('sbx is not installed.'), join(bin, 'sbx'));
}

/** `guest` is a repo of the user's, which the lab gets a clone of as /run/lab/guest. */
export async function enterLab(args, electron, guest) {
  const uid = process.getuid();
  const gid = process.getgid();
  const namespaces = [
    ...(ACCOUNT ? [] : ['--net']),
    '--pid',
    '--ipc',
    '--fork',
    '--kill-child',
    '--mount-proc',
    ...(uid === 0 ? [] : ['--user', '--map-root-user']),
  ];
  const probe = spawnSync('unshare', [...namespaces, 'true'], { encoding: 'utf8' });
  if (probe.status !== 0) {
    fail(
      `The lab needs user namespaces (${probe.stderr?.trim()}). On Ubuntu 24.04:\n\n  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\n`,
    );
  }

  const scratch = mkdtempSync(join(existsSync('/var/tmp') ? '/var/tmp' : tmpdir(), 'lidhop-lab-'));
  chmodSync(scratch, 0o755);
  // The lab's SSH user must be able to run Node, even one that lives in a home folder.
  const nodePrefix = dirname(dirname(realpathSync(process.execPath)));
  const isSystemNode = nodePrefix.startsWith('/usr');
  linkPrograms(join(scratch, 'bin'), isSystemNode ? nodePrefix : `${LAB}/node`);
  for (const name of ['home', 'tmp', 'project', 'agents', 'node', 'electron', 'packages', 'programs'])
    mkdirSync(join(scratch, name));
  chmodSync(join(scratch, 'tmp'), 0o1777);
  if (
    guest &&
    spawnSync('git', ['clone', '-q', '--no-local', guest, join(scratch, 'guest')], { stdio: 'inherit' }).status !== 0
  )
    fail(`${guest} is not a git repo.`);
  const users =
    uid === 0
      ? [
          ['root', 0, 0],
          ['lab', HOST_UID, HOST_UID],
        ]
      : [
          ['lab', uid, gid],
          ['root', 0, 0],
        ];
  writeFileSync(
    join(scratch, 'passwd'),
    users.map(([name, user, group]) => `${name}:x:${user}:${group}::${LAB}/home:/bin/sh\n`).join(''),
  );
  // For rootless Podman.
  writeFileSync(join(scratch, 'subids'), 'lab:100000:65536\n');
  // The machine's resolv.conf is often a link into /run, which the lab replaces.
  if (ACCOUNT) writeFileSync(join(scratch, 'resolv.conf'), readFileSync('/etc/resolv.conf'));
  // Names for the network tests, all on the lab's own loopback.
  writeFileSync(
    join(scratch, 'hosts'),
    '127.0.0.1 localhost\n127.0.0.2 db.internal.test rebind.example.test\n192.88.100.1 public.example.test\n',
  );

  const homes = new Set([homedir(), userInfo().homedir]);
  const env = {
    PATH: `${LAB}/bin`,
    HOME: `${LAB}/home`,
    LANG: 'C.UTF-8',
    TERM: process.env.TERM ?? 'dumb',
    ...(process.stdout.isTTY ? {} : { NO_COLOR: '1' }),
    ...(process.env.CI ? { CI: 'true' } : {}),
    ...(IS_THOROUGH ? { LIDHOP_TEST_ALL: '1' } : {}),
    ...(ACCOUNT ? { LIDHOP_TEST_ACCOUNT: process.env.LIDHOP_TEST_ACCOUNT } : {}),
    ...(electron ? { LAB_ELECTRON: `${LAB}/electron/electron` } : {}),
  };
  const settings = [
    scratch,
    root,
    agentsFolder,
    nodePrefix,
    electron ? dirname(electron) : '',
    String(uid),
    String(gid),
  ];
  const hidden = [...homes].flatMap((home) => PRIVATE.map((name) => join(home, name)));
  const script = [join(root, 'tests/lab/inside.sh'), ...settings, ...hidden, '--', 'node', ...args];
  const lab = spawn('unshare', [...namespaces, '/bin/sh', ...script], {
    cwd: root,
    env: { ...env, PATH: SYSTEM_FOLDERS.join(':') },
    stdio: 'inherit',
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => lab.kill('SIGKILL'));
  const code = await new Promise((resolve) => lab.on('exit', resolve));
  spawnSync('chmod', ['-R', 'u+rwX', scratch]);
  removeBusyFolder(scratch);
  return code ?? 1;
}
