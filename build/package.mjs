// `npm run package`: builds this system's installers into release/, from what is in dist/.
import { join } from 'node:path';
import { build } from 'electron-builder';
import { builderConfig } from './electron-builder.mjs';
import { packageForLinux } from './package-linux.mjs';
import { root } from './setup.mjs';

const config = builderConfig({ output: join(root, 'release'), feed: process.env.LIDHOP_UPDATE_FEED });
if (process.platform === 'linux') await packageForLinux(config);
else await build({ projectDir: root, config, publish: 'never' });
