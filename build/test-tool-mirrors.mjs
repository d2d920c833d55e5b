// What tests/helpers/tool-mirrors.mjs serves: mise's own npm package, and conda-forge's Node and uv, packed as their makers do.
import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { installFromCondaForge, runOrExit } from './setup.mjs';

export const MIRRORED = { mise: '2026.9.15', node: '24.11.1', uv: '0.12.21' };
export const NODE_NAME = `node-v${MIRRORED.node}-linux-${process.arch}`;
export const UV_NAME = `uv-${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-unknown-linux-gnu`;

const pack = (folder, name, members) =>
  runOrExit('tar', ['-C', folder, '-I', 'gzip -1', '-cf', join(folder, `${name}.tar.gz`), ...members]);

export async function fillToolMirrors(folder) {
  mkdirSync(folder);
  const mise = `@jdxcode/mise-linux-${process.arch}@${MIRRORED.mise}`;
  await runOrExit('npm', ['pack', '--silent', '--pack-destination', folder, mise]);
  renameSync(join(folder, readdirSync(folder)[0]), join(folder, 'mise.tgz'));

  await installFromCondaForge(join(folder, NODE_NAME), `nodejs=${MIRRORED.node}`);
  const libraries = readdirSync(join(folder, NODE_NAME, 'lib')).filter((name) => name.includes('.so.'));
  const parts = ['bin/node', 'bin/npm', 'bin/npx', 'lib/node_modules/npm', ...libraries.map((name) => `lib/${name}`)];
  await pack(
    folder,
    NODE_NAME,
    parts.map((part) => `${NODE_NAME}/${part}`),
  );

  await installFromCondaForge(join(folder, 'uv'), '--no-deps', `uv=${MIRRORED.uv}`);
  renameSync(join(folder, 'uv/bin'), join(folder, UV_NAME));
  await pack(folder, UV_NAME, [UV_NAME]);
  for (const name of [NODE_NAME, UV_NAME, 'uv']) rmSync(join(folder, name), { recursive: true });
}
