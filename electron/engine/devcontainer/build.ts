import { hasCode, isOutOfReach, reportOf } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import type { Spec } from '../../../shared/model/spec';
import { MODE } from '../../../shared/model/tree';
import { notUsedWarning } from '../../../shared/rules/devcontainer/config';
import { plainLine } from '../../../shared/text/plain-text';
import type { Capture } from '../../checkpoint/capture';
import { readBlobs, type Store } from '../../checkpoint/store';
import { type ArchiveFile, archiveOfFiles } from '../../system/archive';
import { collect, NEWLINE, split } from '../../system/byte-reader';
import type { Bytes } from '../../system/run';
import type { Engine } from '../engine';
import type { ProgressReporter } from '../handoff/send-pack';
import type { Devcontainer } from './plan';

interface BuildOrder {
  host: Host;
  capture: Capture;
  spec: Pick<Spec, 'network' | 'limits'>;
  devcontainer?: Devcontainer;
}

async function* filesOf(store: Store, { tree, texts, context }: Devcontainer): AsyncGenerator<ArchiveFile> {
  // These go first, and so win over the repo's own files at the same paths.
  for (const [path, text] of Object.entries(texts)) yield { path, type: 'file', content: Buffer.from(text) };
  yield { path: context, type: 'directory', content: Buffer.alloc(0) };
  const entries = [...tree];
  for await (const blob of readBlobs(
    store,
    entries.map(([, { oid }]) => oid),
  )) {
    const [path = '', { mode } = { mode: MODE.file }] = entries.shift() ?? [];
    yield {
      path,
      type: mode === MODE.symlink ? 'symlink' : 'file',
      isExecutable: mode === MODE.executable,
      content: await collect(blob),
    };
  }
}

/**
 * Has the host build the repo's image, unless it has that already. Returns the warnings for the user. If the build fails,
 * the sandbox starts from the default image.
 */
export async function buildDevcontainer(
  engine: Engine,
  { host, capture, spec: { network, limits }, devcontainer }: BuildOrder,
  { progress, detail, signal }: ProgressReporter,
): Promise<string[]> {
  if (!devcontainer) return [];
  const { digest, configFile } = devcontainer;
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const line of split(bytes, NEWLINE, 200)) detail?.(plainLine(line.toString()));
  };
  progress(`Preparing the image of ${configFile}`);
  try {
    const input = archiveOfFiles(filesOf(capture.store, devcontainer));
    const { warnings, lacking } = await engine.hosts.to(host)(
      'buildDevcontainer',
      { digest, configFile, network, limits },
      { input, output, signal },
    );
    if (lacking.length > 0)
      await (await engine.hosts.driver(host)).installPrograms?.({ programs: lacking, isForImages: true }, progress);
    return warnings.map(plainLine);
  } catch (error) {
    if (signal?.aborted || isOutOfReach(error) || hasCode(error, 'cancelled')) throw error;
    return [plainLine(notUsedWarning(configFile, reportOf(error)))];
  }
}
