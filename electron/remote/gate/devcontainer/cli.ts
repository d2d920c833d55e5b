// The devcontainer CLI fetches the features and writes the Dockerfiles. It follows what the repo tells it, so it runs in a
// container, with a stand-in for the engine that only notes the builds that it asks for.
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError, messageOf } from '../../../../shared/model/errors';
import { collect, limitBytes } from '../../../system/byte-reader';
import { exists } from '../../../system/files';
import { parseRow, textAt } from '../../../system/json-rows';
import { listenOnSocket } from '../../../system/sockets';
import { devcontainersFolder } from '../../isolation/devcontainer-images';
import { LIDHOP_FOLDER } from '../../isolation/layout';
import { installPackage } from '../../npm-install';
import { LINK } from './build-network';
import { type Builder, relayContainer, requireImage, runEngine } from './builder';
import { name as PACKAGE, integrity as INTEGRITY, version as VERSION } from './cli-pin.json';

/** Where the CLI's container has the build's `work` folder. */
export const WORK = '/work';
const CLI = `${LIDHOP_FOLDER}/devcontainer`;
const MOST_ARGUMENT_BYTES = 1_000_000;

const STAND_IN = `#!/usr/bin/env node
require('http').request({ socketPath: '${LINK}/engine.sock', method: 'POST' }, (answer) => {
  process.exitCode = answer.statusCode === 200 ? 0 : 1;
  answer.pipe(process.stdout);
}).end(JSON.stringify(process.argv.slice(2)));
`;

/** The caller holds the lock of the host's devcontainers. */
async function requireCli(hostFolder: string): Promise<string> {
  const folder = join(devcontainersFolder(hostFolder), `cli-${VERSION}`);
  if (!(await exists(folder))) {
    await installPackage(hostFolder, `${PACKAGE}@${VERSION}`, folder, async (unfinished) => {
      const installed = parseRow(await readFile(join(unfinished, 'node_modules', '.package-lock.json')));
      if (textAt(installed, 'packages', `node_modules/${PACKAGE}`, 'integrity') !== INTEGRITY)
        throw new LidhopError(
          'install_failed',
          `${PACKAGE} ${VERSION} has the wrong checksum.`,
          'Check the host’s npm registry.',
        );
    });
  }
  return join(folder, 'node_modules', PACKAGE);
}

/** Returns the arguments of each `build` that the CLI wants run, in order. Their paths are under `WORK`. */
export async function askForBuilds(builder: Builder, configFile: string): Promise<string[][]> {
  const { folder, hostFolder } = builder;
  const cli = await requireCli(hostFolder);
  const builds: string[][] = [];
  const stop = new AbortController();

  const answer = async (args: string[]): Promise<string> => {
    const [verb] = args;
    if (verb === 'inspect') return JSON.stringify([await requireImage(builder, args.at(-1) ?? '')]);
    if (verb === 'build') builds.push(args);
    return '';
  };
  const engine = createServer((request, response) => {
    collect(limitBytes(request, MOST_ARGUMENT_BYTES, () => new Error('too many arguments')))
      .then((body) => answer(z.array(z.string()).parse(JSON.parse(body.toString()))))
      .then(
        (text) => response.end(text),
        (error: unknown) => {
          // The CLI would try other ways to the image for a while, and then report something else.
          stop.abort(error);
          response.writeHead(500).end(messageOf(error));
        },
      );
  });
  await writeFile(join(folder, 'link', 'engine'), STAND_IN, { mode: 0o755 });
  await listenOnSocket(engine, join(folder, 'link', 'engine.sock'));
  const container = relayContainer(builder, [
    ...[`--volume=${cli}:${CLI}:ro`, `--volume=${join(folder, 'work')}:${WORK}:rw`],
    ...[`--env=HOME=${WORK}/tmp`, `--env=TMPDIR=${WORK}/tmp`],
    // The CLI asks for its user's name.
    `--volume=${join(folder, 'link', 'passwd')}:/etc/passwd:ro`,
  ]);
  const command = [
    ...[`${CLI}/devcontainer.js`, 'build', '--buildkit=never', `--docker-path=${LINK}/engine`],
    ...[`--workspace-folder=${WORK}/repo`, `--config=${WORK}/repo/${configFile}`],
  ];
  const { write, signal } = builder.exchange;
  signal.addEventListener('abort', () => stop.abort(signal.reason));
  try {
    await runEngine({ ...builder, exchange: { write, signal: stop.signal } }, [...container, ...command], 'reading it');
    return builds;
  } catch (error) {
    stop.signal.throwIfAborted();
    throw error;
  } finally {
    engine.close();
    engine.closeAllConnections();
  }
}
