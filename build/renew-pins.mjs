// Renews the packages that `lidhop host setup` installs: `node build/renew-pins.mjs`. It needs micromamba.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fail, root } from './setup.mjs';

const PINS = join(root, 'electron/hosts/runtime/pins.json');
const PLATFORMS = { x86_64: 'linux-64', aarch64: 'linux-aarch64' };
const SPECS = { node: 'nodejs=22', git: 'git', tmux: 'tmux', bwrap: 'bubblewrap' };
/** Debian 10, Ubuntu 20.04 and RHEL 8 have at least this. */
const GLIBC = '2.28';
/** Only git's add-ons for Subversion, CVS and e-mail need it, and it is thousands of files. */
const LEFT_OUT = ['perl'];

/** Undefined if the channel, which may be a partial mirror, has no such set of packages. */
function solve(platform, specs) {
  const prefix = join(tmpdir(), 'lidhop-pins');
  const args = ['--dry-run', '--json', '--yes', '--prefix', prefix, '--platform', platform, '--override-channels'];
  const { status, stdout, error } = spawnSync('micromamba', ['create', ...args, '-c', 'conda-forge', ...specs], {
    encoding: 'utf8',
    env: { ...process.env, CONDA_OVERRIDE_GLIBC: GLIBC },
  });
  if (error) fail('This needs micromamba: https://mamba.readthedocs.io');
  return status === 0 ? JSON.parse(stdout).actions.LINK : undefined;
}

const pinOf = ({ subdir, fn, sha256 }) => ({ file: `${subdir}/${fn}`, sha256 });
const nameIn = (spec) => spec.split(/[ =<>]/)[0];

function withDependencies(packages, name, found = new Set()) {
  const record = packages.find((each) => each.name === name);
  if (!record || found.has(name) || LEFT_OUT.includes(name)) return found;
  found.add(name);
  for (const spec of record.depends) withDependencies(packages, nameIn(spec), found);
  return found;
}

function pinsFor(platform) {
  const [installer] = solve(platform, ['micromamba']) ?? fail(`Found no micromamba for ${platform}.`);
  if (!installer.fn.endsWith('.tar.bz2')) fail(`Lidhop can’t unpack ${installer.fn}.`);
  const packages = solve(platform, Object.values(SPECS)) ?? [];
  if (packages.length === 0) console.error(`The channel lacks packages for ${platform}, so only micromamba is pinned.`);
  const needs = Object.entries(SPECS).map(([program, spec]) => [program, withDependencies(packages, nameIn(spec))]);
  const pinned = packages.map((record) => ({
    ...pinOf(record),
    programs: needs.flatMap(([program, names]) => (names.has(record.name) ? [program] : [])),
  }));
  return { installer: pinOf(installer), packages: pinned.filter(({ programs }) => programs.length > 0) };
}

const processors = Object.fromEntries(Object.entries(PLATFORMS).map(([name, platform]) => [name, pinsFor(platform)]));
writeFileSync(PINS, `${JSON.stringify({ glibc: GLIBC, specs: SPECS, processors }, null, 2)}\n`);
spawnSync('npx', ['prettier', '--write', PINS], { cwd: root });
