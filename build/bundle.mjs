// Bundles everything into dist/: for Node 18 and Chromium 114, the oldest that a host or the test runtime has.
import { chmod, readFile, rm, writeFile } from 'node:fs/promises';
import Module from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { build as buildPage } from 'vite';
import { root } from './setup.mjs';

const dist = join(root, 'dist');

/** Large libraries that few commands need. Each is a file of its own, which is read only when it is used. */
const SEPARATE_FILES = {
  e2b: 'e2b.cjs',
  '@pydantic/genai-prices': 'prices.cjs',
  'google-auth-library': 'google-auth.cjs',
};
const inSeparateFiles = {
  name: 'in separate files',
  setup: (plugin) =>
    plugin.onResolve({ filter: new RegExp(`^(${Object.keys(SEPARATE_FILES).join('|')})$`) }, ({ path }) => ({
      path: `./${SEPARATE_FILES[path]}`,
      external: true,
    })),
};

const containerfileAsText = {
  name: 'Containerfile as text',
  setup: (plugin) =>
    plugin.onLoad({ filter: /Containerfile$/ }, async ({ path }) => ({
      contents: await readFile(path),
      loader: 'text',
    })),
};

// ssh2 and ws work without their optional native parts.
const EXTERNAL = [
  'electron',
  '@napi-rs/keyring',
  '@parcel/watcher',
  'koffi',
  'abstract-socket',
  'x11',
  'cpu-features',
  '*.node',
  'bufferutil',
  'utf-8-validate',
];

const bundle = (entry, name, options = {}) =>
  build({
    absWorkingDir: root,
    entryPoints: [entry],
    outfile: join(dist, name),
    bundle: true,
    platform: 'node',
    format: 'cjs',
    target: 'node18',
    // jsonc-parser's CommonJS build can't be bundled.
    mainFields: ['module', 'main'],
    external: EXTERNAL,
    plugins: [inSeparateFiles],
    // A script that is run from its compiled form can't import.
    supported: { 'dynamic-import': false },
    logLevel: 'warning',
    ...options,
  });

/** Libraries that most runs on a host never call, with the functions and classes that are used. Each is kept as text until its first call. */
const ON_DEMAND = {
  '@pydantic/genai-prices': ['calcPrice', 'extractUsage', 'findProvider'],
  unbash: ['forEachChild', 'parse'],
  'google-auth-library': ['JWT', 'UserRefreshClient'],
  '@smithy/eventstream-codec': ['EventStreamCodec'],
};
const librariesOnDemand = {
  name: 'libraries on demand',
  setup(plugin) {
    const filter = new RegExp(`^(${Object.keys(ON_DEMAND).join('|')})$`);
    plugin.onResolve({ filter }, ({ path }) => ({ path, namespace: 'text' }));
    plugin.onLoad({ filter: /./, namespace: 'text' }, async ({ path }) => {
      const options = { format: 'iife', plugins: [], globalName: 'library', minify: true, write: false };
      const { outputFiles } = await bundle(path, 'library.js', options);
      const load = `(library ??= new Function('require', ${JSON.stringify(`${outputFiles[0].text};return library`)})(require))`;
      const exported = ON_DEMAND[path].map(
        (name) =>
          `export function ${name}(...args) { return new.target ? new (load().${name})(...args) : load().${name}(...args); }`,
      );
      return { contents: [`let library; const load = () => ${load};`, ...exported].join('\n') };
    });
  },
};

/** `preload` only loads the modules that most commands need. It runs no command. */
const CLI_ENTRY = `
  export const main = () => import('./cli/main');
  export const preload = () => Promise.all([import('./cli/program'), import('./cli/context'), import('./hosts/ssh/driver')]);
`;

/** V8's cache holds only the functions that have run, so the common modules are loaded before it is taken. */
async function compileCli() {
  const filename = join(dist, 'cli.cjs');
  const script = new Script(Module.wrap(await readFile(filename, 'utf8')));
  const cli = { exports: {} };
  script.runInThisContext()(cli.exports, Module.createRequire(filename), cli, filename, dist);
  await cli.exports.preload();
  return script.createCachedData();
}

// Libraries mark modules "use client" for server rendering, which means nothing here.
const unlessDirective = (warning, report) => warning.code === 'MODULE_LEVEL_DIRECTIVE' || report(warning);

await rm(dist, { recursive: true, force: true });
const [keeper] = await Promise.all([
  bundle('electron/remote/main.ts', 'keeper.cjs', {
    minify: true,
    write: false,
    // Only the laptop reads YAML.
    external: [...EXTERNAL, 'yaml'],
    plugins: [librariesOnDemand, containerfileAsText],
  }),
  ...Object.entries(SEPARATE_FILES).map(([library, name]) => bundle(library, name, { minify: true, plugins: [] })),
  bundle('electron/cli/start.ts', 'lidhop.cjs', { banner: { js: '#!/usr/bin/env node' } }),
  bundle(undefined, 'cli.cjs', {
    entryPoints: undefined,
    stdin: { contents: CLI_ENTRY, resolveDir: join(root, 'electron') },
    minifyWhitespace: true,
    minifySyntax: true,
  }),
  bundle('electron/main/main.ts', 'main.cjs'),
  bundle('electron/preload/preload.ts', 'preload.cjs'),
  buildPage({
    configFile: false,
    root: join(root, 'renderer'),

    logLevel: 'warn',
    publicDir: join(root, 'assets'),
    build: {
      outDir: join(dist, 'renderer'),
      emptyOutDir: true,
      target: 'chrome114',
      modulePreload: false,
      // It is read from this computer's own disk.
      chunkSizeWarningLimit: 2000,
      rolldownOptions: { onwarn: unlessDirective },
    },
  }),
]);
const uploaded = await bundle('electron/remote/start.ts', 'start.cjs', {
  minify: true,
  write: false,
  define: {
    PROGRAM_TEXT: JSON.stringify(`(function (require, __filename, __dirname) {${keeper.outputFiles[0].text}\n})`),
  },
});
await writeFile(join(dist, 'keeper.cjs.gz'), gzipSync(uploaded.outputFiles[0].contents, { level: 9 }));
await writeFile(join(dist, 'cli.cjs.cache'), await compileCli());
await chmod(join(dist, 'lidhop.cjs'), 0o755);
