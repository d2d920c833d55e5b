// Bundles everything into dist/: for Node 18 and Chromium 114, the oldest that a host or the test runtime has.
import { chmod, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { build as buildPage } from 'vite';
import { root } from './setup.mjs';

const dist = join(root, 'dist');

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
    // ssh2 and ws work without their optional native parts.
    external: [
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
    ],
    logLevel: 'warning',
    ...options,
  });

// Libraries mark modules "use client" for server rendering, which means nothing here.
const unlessDirective = (warning, report) => warning.code === 'MODULE_LEVEL_DIRECTIVE' || report(warning);

await rm(dist, { recursive: true, force: true });
const [keeper] = await Promise.all([
  bundle('electron/keeper/main.ts', 'keeper.cjs', { minify: true, write: false }),
  bundle('electron/cli/start.ts', 'lidhop.cjs', { banner: { js: '#!/usr/bin/env node' }, external: ['./cli.cjs'] }),
  bundle('electron/cli/main.ts', 'cli.cjs', { minifyWhitespace: true, minifySyntax: true }),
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
await writeFile(join(dist, 'keeper.cjs.gz'), gzipSync(keeper.outputFiles[0].contents, { level: 9 }));
await chmod(join(dist, 'lidhop.cjs'), 0o755);
