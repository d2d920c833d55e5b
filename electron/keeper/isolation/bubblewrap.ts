import { readlink } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import type { Layout } from '../../../shared/protocol';
import { isWithin } from '../../../shared/repo-path';
import type { Spec } from '../../../shared/spec';
import { listFolder, lstatIfExists } from '../../system/files';
import { ownProgram, type SandboxPaths } from '../paths';

export const SANDBOX_HOME = '/home/agent';
export const SANDBOX_USER = 1000;
const OWN = '/lidhop';
const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];
const RESERVED = [...SYSTEM_FOLDERS, '/etc', '/proc', '/dev', '/sys', OWN, SANDBOX_HOME];

// Not all of /etc: the sandbox is the host's user, who may be able to read keys and passwords there.
const PUBLIC_ETC =
  /^(?:alternatives|ca-certificates.*|crypto-policies|ld\.so\..*|localtime|timezone|os-release|debian_version|mime\.types|protocols|services|fonts|terminfo|magic.*|locale\.alias|java.*|python3.*|perl|php|ruby.*)$/;
const PUBLIC_TLS = [
  'ssl/certs',
  'ssl/cert.pem',
  'ssl/openssl.cnf',
  'pki/tls/certs',
  'pki/tls/cert.pem',
  'pki/tls/openssl.cnf',
  'pki/ca-trust',
];
export const GENERATED_ETC = ['passwd', 'group', 'hosts'];

const overlaps = (a: string, b: string): boolean => isWithin(a, b) || isWithin(b, a);

/** The laptop's own path where that is possible, so that paths in the conversation stay true in both directions. */
function mountPoint(laptopPath: string, taken: readonly string[], fallback: string): string {
  const isUsable =
    laptopPath.startsWith('/') && posix.normalize(laptopPath) === laptopPath && !['/', '/tmp'].includes(laptopPath);
  return isUsable && !taken.some((folder) => overlaps(folder, laptopPath)) ? laptopPath : fallback;
}

/** As little as the agent needs of where it is installed, which is often the host user's home. */
function agentMount(program: string): { source: string; target: string; program: string } {
  const scope = /^(.*?\/node_modules\/@(?:anthropic-ai|openai))\/(.*)$/s.exec(program);
  if (!scope)
    return {
      source: program,
      target: `${OWN}/agent/${posix.basename(program)}`,
      program: `${OWN}/agent/${posix.basename(program)}`,
    };
  const [, source = '', inner = ''] = scope;
  const target = `${OWN}/agent/node_modules/${posix.basename(source)}`;
  return { source, target, program: `${target}/${inner}` };
}

export function isolatedLayout(spec: Pick<Spec, 'repo' | 'agentHome'>, agentProgram: string): Layout {
  const repo = mountPoint(spec.repo, RESERVED, `${OWN}/repo`);
  return {
    repo,
    home: SANDBOX_HOME,
    agentHome: mountPoint(spec.agentHome, [...RESERVED, repo], `${OWN}/agent-home`),
    keeper: `${OWN}/keeper`,
    link: `${OWN}/link`,
    agentProgram: agentMount(agentProgram).program,
  };
}

export const ISOLATED_NODE = `${OWN}/node/bin/node`;
export const ISOLATED_PROGRAM = `${OWN}/keeper.cjs`;
export const ISOLATED_PATH = `${OWN}/node/bin:/usr/local/bin:/usr/bin:/bin`;

async function nodeMounts(): Promise<string[]> {
  if (process.execPath.startsWith('/usr/')) return ['--symlink', process.execPath, ISOLATED_NODE];
  const prefix = dirname(dirname(process.execPath));
  // conda's Node is a small program on libraries beside it.
  const isShared = (await listFolder(join(prefix, 'lib'))).some((name) => name.startsWith('libnode.so'));
  return [
    ...['--ro-bind', process.execPath, ISOLATED_NODE],
    ...[isShared ? 'lib' : 'lib/node_modules/npm', 'include/node'].flatMap((part) => [
      '--ro-bind-try',
      join(prefix, part),
      `${OWN}/node/${part}`,
    ]),
    ...((await lstatIfExists(join(prefix, 'lib/node_modules/npm')))
      ? ['npm', 'npx'].flatMap((name) => [
          '--symlink',
          `../lib/node_modules/npm/bin/${name}-cli.js`,
          `${OWN}/node/bin/${name}`,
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
  const shared = [...(await listFolder('/etc')).filter((name) => PUBLIC_ETC.test(name)), ...PUBLIC_TLS].map(
    (name) => `/etc/${name}`,
  );
  for (const path of [...shared, '/sys/devices/system/cpu']) args.push('--ro-bind-try', path, path);
  return [...args, '--proc', '/proc', '--dev', '/dev', '--dir', '/var/tmp', ...(await nodeMounts())];
}

export async function sandboxArguments(paths: SandboxPaths, layout: Layout, agentProgram: string): Promise<string[]> {
  const agent = agentMount(agentProgram);
  const writable = {
    tmp: '/tmp',
    home: layout.home,
    repo: layout.repo,
    agent: layout.agentHome,
    keeper: layout.keeper,
  };
  return [
    ...(await emptySandboxArguments()),
    ...GENERATED_ETC.flatMap((name) => ['--ro-bind', join(paths.etc, name), `/etc/${name}`]),
    ...[
      '--ro-bind',
      ownProgram(),
      ISOLATED_PROGRAM,
      '--ro-bind',
      agent.source,
      agent.target,
      '--ro-bind',
      paths.link,
      layout.link,
    ],
    ...Object.entries(writable).flatMap(([name, target]) => ['--bind', join(paths.box, name), target]),
    ...['--chdir', '/'],
  ];
}
