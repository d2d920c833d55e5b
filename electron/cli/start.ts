import { version } from '../../package.json';

// The rest is a file of its own, which takes as long to read as Node takes to start.
if (process.argv.length === 3 && ['--version', '-V'].includes(process.argv[2] ?? ''))
  process.stdout.write(`${version}\n`);
// eslint-disable-next-line @typescript-eslint/no-require-imports -- left out of this bundle
else require('./cli.cjs');
