// Windows programs under Wine, on the lab's own files. Wine imitates Windows, so this is evidence and no proof.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LAB, PROGRAMS, requireLab } from '../../lab/places.mjs';
import { start } from '../../lab/processes.mjs';
import { MACHINES } from './places.mjs';

export const NODE = `${PROGRAMS}/windows/node.exe`;
export const onWindows = (path) => `Z:${path.replaceAll('/', '\\')}`;

/** A Windows with its own user folder, in `folder`. `variables` are all that its programs get from outside. */
export async function startWine(folder, variables = {}) {
  requireLab();
  const home = join(folder, 'home');
  mkdirSync(home, { recursive: true });
  const system = ['--ro-bind', join(MACHINES, 'wine/root'), '/', '--proc', '/proc', '--dev', '/dev', '--tmpfs', '/run'];
  const shared = [LAB, '/tmp'].flatMap((path) => ['--bind', path, path]);
  const env = {
    PATH: `${LAB}/bin`,
    HOME: home,
    LANG: 'C.UTF-8',
    XDG_RUNTIME_DIR: folder,
    WINEDEBUG: '-all',
    ...variables,
  };
  let runs = 0;

  /** Node on Wine can't use a pipe that Linux has made, so its streams are files. */
  async function run(program, args, { cwd = folder, input = '', ...more } = {}) {
    const streams = join(folder, `run-${++runs}`);
    const script = 'cat > "$0.in"; exec /usr/lib/wine/wine64 "$@" < "$0.in" > "$0.out" 2> "$0.err"';
    const command = [...system, ...shared, '--chdir', cwd, '/bin/sh', '-c', `PATH=/usr/bin; ${script}`, streams];
    const { child } = start('bwrap', [...command, program, ...args], { env: { ...env, ...more.env }, input });
    const code = await new Promise((resolve) => child.on('exit', resolve));
    const read = (name) => (existsSync(`${streams}.${name}`) ? readFileSync(`${streams}.${name}`, 'utf8') : '');
    return { code, stdout: read('out'), stderr: read('err') };
  }

  await run('wineboot', ['--init'], { env: { WINEDLLOVERRIDES: 'mscoree=;mshtml=' } });
  return { run, node: (args, options) => run(NODE, args, options) };
}
