import { LidhopError } from '../../../shared/model/errors';
import type { Check } from '../../../shared/protocol/calls';
import { exists } from '../../system/files';
import { tryContainer } from '../isolation/container';
import { DEFAULT_IMAGE, fetchImage, findEngine } from '../isolation/container-engine';
import { ENABLE_LINGER, isLingering } from '../isolation/sizes';

/** With `fetchInto`, the host's folder, a missing image is built or pulled first. */
export async function checkContainers(image = DEFAULT_IMAGE, fetchInto?: string): Promise<Check[]> {
  try {
    const engine = await findEngine(image);
    if (engine.isRootless && (await exists('/run/systemd/system')) && !(await isLingering())) {
      const detail = `rootless ${engine.name} ends its containers at logout, which a closed lid is`;
      return [{ name: 'sandbox', status: 'fail', detail, fix: ENABLE_LINGER }];
    }
    if (!engine.hasImage && fetchInto) await fetchImage(engine, image, fetchInto).then(() => (engine.hasImage = true));
    const { sizeEnforced } = await tryContainer(engine, image, 'small');
    const ignored = {
      detail: `advisory: ${engine.name} ignores limits here, and may be unable to pause`,
      fix: 'Use a rootful engine, or cgroups v2 with cpu and memory delegated to this user.',
    };
    return [
      { name: 'sandbox', status: 'ok', detail: `${engine.name} started one from ${image}` },
      sizeEnforced
        ? { name: 'sizes', status: 'ok', detail: `enforced by ${engine.name}` }
        : { name: 'sizes', status: 'warn', ...ignored },
    ];
  } catch (error) {
    if (!(error instanceof LidhopError)) throw error;
    return [{ name: 'sandbox', status: 'fail', detail: error.message, fix: error.hint }];
  }
}
