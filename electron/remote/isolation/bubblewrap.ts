import { readlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { listFolder, lstatIfExists } from '../../system/files';
import { findProgram } from '../../system/run';
import { keeperArguments, type Launcher, withOnlyEnv, writeEtc } from './launch';
import { ISOLATED_PROGRAM, isolatedLayout, LIDHOP_FOLDER, prepareMounts, SYSTEM_FOLDERS } from './layout';
import { redirectBubblewrap } from './redirect';
import { sizeEnforcer } from './sizes';
import { findHostTools, toolVariables } from './tools/host-tools';
import { hidingArguments, prepareToolMounts } from './tools/tool-mounts';

const SANDBOX_USER = 1000;

// Only these parts of /etc are mounted: the sandbox runs as the host's user, who may be able to read keys and
// passwords there.
const PUBLIC_ETC =
  /^(?:alternatives|ca-certificates.*|crypto-policies|ld\.so\..*|localtime|timezone|os-release|debian_version|mime\.types|protocols|services|fonts|terminfo|magic.*|locale\.alias|java.*|python3.*|perl|php|ruby.*)$/;
/** Distributions move these tools' own settings out of /usr, and the tools don't start without them. */
const TOOLS_ETC =
  /^(?:maven|m2\.conf|gradle|groovy|ant\.(?:conf|d)|sbt|R|mono|dotnet|erlang|postgresql-common|texmf|ImageMagick.*|ghostscript|papersize|groff|xml|sgml|gdb|vim|inputrc|chromium\.d)$/;
const PUBLIC_TLS = [
  'ssl/certs',
  'ssl/cert.pem',
  'ssl/openssl.cnf',
  'pki/tls/certs',
  'pki/tls/cert.pem',
  'pki/tls/openssl.cnf',
  'pki/ca-trust',
];

export const ISOLATED_NODE = `${LIDHOP_FOLDER}/node/bin/node`;

async function nodeMounts(): Promise<string[]> {
  if (process.execPath.startsWith('/usr/')) return ['--symlink', process.execPath, ISOLATED_NODE];
  const prefix = dirname(dirname(process.execPath));
  // conda's Node is a small program that needs the shared libraries in its lib folder.
  const isShared = (await listFolder(join(prefix, 'lib'))).some((name) => name.startsWith('libnode.so'));
  return [
    ...['--ro-bind', process.execPath, ISOLATED_NODE],
    ...[isShared ? 'lib' : 'lib/node_modules/npm', 'include/node'].flatMap((part) => [
      '--ro-bind-try',
      join(prefix, part),
      `${LIDHOP_FOLDER}/node/${part}`,
    ]),
    ...((await lstatIfExists(join(prefix, 'lib/node_modules/npm')))
      ? ['npm', 'npx'].flatMap((name) => [
          '--symlink',
          `../lib/node_modules/npm/bin/${name}-cli.js`,
          `${LIDHOP_FOLDER}/node/bin/${name}`,
        ])
      : []),
  ];
}

/** A sandbox with the host's programs, and none of its files, processes or network. */
export async function emptySandboxArguments(): Promise<string[]> {
  const args = [
    '--unshare-all',
    '--unshare-user',
    '--die-with-parent',
    '--new-session',
    '--cap-drop',
    'ALL',
    '--hostname',
    'sandbox',
  ];
  args.push('--uid', String(SANDBOX_USER), '--gid', String(SANDBOX_USER));
  for (const folder of SYSTEM_FOLDERS) {
    const info = await lstatIfExists(folder);
    if (info)
      args.push(...(info.isSymbolicLink() ? ['--symlink', await readlink(folder)] : ['--ro-bind', folder]), folder);
  }
  const shared = [
    ...(await listFolder('/etc')).filter((name) => PUBLIC_ETC.test(name) || TOOLS_ETC.test(name)),
    ...PUBLIC_TLS,
  ].map((name) => `/etc/${name}`);
  for (const path of [...shared, '/sys/devices/system/cpu']) args.push('--ro-bind-try', path, path);
  return [...args, '--proc', '/proc', '--dev', '/dev', '--dir', '/var/tmp', ...(await nodeMounts())];
}

export const launchBubblewrap: Launcher = async (paths, spec, programs) => {
  const layout = isolatedLayout(spec, programs);
  const tmp = { source: join(paths.writable, 'tmp'), target: '/tmp', isWritable: true };
  const mounts = [tmp, ...(await prepareMounts(paths, spec, layout, programs))];
  const [enforcer, program, empty, tools, hiddenInEtc] = await Promise.all([
    sizeEnforcer(spec.size),
    findProgram('bwrap'),
    emptySandboxArguments(),
    findHostTools(paths.hostFolder, spec.tools ?? []),
    hidingArguments(paths, '/etc/maven', ['/etc/maven']),
    writeEtc(paths, SANDBOX_USER, SANDBOX_USER),
  ]);
  const toolMounts = await prepareToolMounts(paths, spec, layout, mounts, tools);
  layout.around?.skipped.push(...toolMounts.linked);
  const args = [
    ...empty,
    ...hiddenInEtc,
    ...mounts.flatMap(({ source, target, isWritable }) => [isWritable ? '--bind' : '--ro-bind', source, target]),
    ...toolMounts.args,
  ];
  const env = { ...toolVariables(tools, dirname(ISOLATED_NODE), toolMounts.locate), HOME: layout.home, USER: 'agent' };
  return {
    layout,
    sizeEnforced: enforcer !== null,
    redirect: redirectBubblewrap,
    command: [
      ...(enforcer ?? []),
      // bubblewrap stays in the sandbox as its first process, where the agent could read its environment, so that
      // is emptied.
      ...withOnlyEnv({}, program ?? 'bwrap', ...args, '--chdir', '/'),
      ...withOnlyEnv(env, ISOLATED_NODE),
      ...keeperArguments(ISOLATED_PROGRAM),
    ],
  };
};
