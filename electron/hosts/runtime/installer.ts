// The laptop fetches micromamba for the host, which may have no curl, wget or bzip2 to do that with.
import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import { withoutUrlCredentials } from '../../../shared/rules/host-setup';
import { download } from '../../system/download';
import { run } from '../../system/run';
import { DEFAULT_CHANNEL_ALIAS, type Pin } from './pins';

const MOST_BYTES = 100_000_000;

/** The gzipped program, once its package has matched the pinned checksum. */
export async function fetchInstaller({ file, sha256 }: Pin): Promise<Buffer> {
  const alias = process.env.CONDA_CHANNEL_ALIAS || DEFAULT_CHANNEL_ALIAS;
  const url = `${alias.replace(/\/+$/, '')}/conda-forge/${file}`;
  const failed = (reason: string): LidhopError =>
    new LidhopError(
      'install_failed',
      withoutUrlCredentials(`This computer could not download ${url}: ${reason}.`),
      'Nothing was installed. Check its network and try again, or name a mirror in CONDA_CHANNEL_ALIAS.',
    );
  const archive = await download(url, MOST_BYTES).catch((error: unknown) => {
    throw failed(messageOf(error));
  });
  if (createHash('sha256').update(archive).digest('hex') !== sha256) throw failed('it has the wrong checksum');
  const { code, stdout, stderr } = await run('tar', ['-xjOf', '-', 'bin/micromamba'], { input: archive });
  if (code !== 0) {
    const hint = 'Install bzip2 on this computer, then try again.';
    throw new LidhopError('install_failed', `This computer could not unpack ${file}: ${stderr.trim()}`, hint);
  }
  return promisify(gzip)(stdout, { level: 1 });
}
