import { readFileSync } from 'node:fs';
import { wrap } from 'node:module';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { version } from '../../package.json';

/**
 * Compiling cli.cjs takes as long as Node takes to start, so the build saves V8's code cache for it. Another version of
 * Node ignores that cache and compiles as usual.
 */
function runCli(): void {
  const filename = join(__dirname, 'cli.cjs');
  const script = new Script(wrap(readFileSync(filename, 'utf8')), {
    filename,
    cachedData: readFileSync(`${filename}.cache`),
  });
  // Buffers that have been sent on are then freed sooner. V8 takes the cache only under its usual flags, so this comes after.
  setFlagsFromString('--semi-space-growth-factor=1');
  const cli = { exports: {} as { main(): Promise<unknown> } };
  (script.runInThisContext() as (...args: unknown[]) => void)(cli.exports, require, cli, __filename, __dirname);
  void cli.exports.main();
}

if (process.argv.length === 3 && ['--version', '-V'].includes(process.argv[2] ?? ''))
  process.stdout.write(`${version}\n`);
else runCli();
