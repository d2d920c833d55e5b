import { LidhopError } from '../../../shared/model/errors';
import type { Check } from '../../../shared/protocol/calls';
import { exists } from '../../system/files';
import { MissingImageError, tryContainer } from '../isolation/container';
import { DEFAULT_IMAGE, fetchImage, findEngine } from '../isolation/container-engine';
import { ENABLE_LINGER, isLingering } from '../isolation/sizes';

/** `isFixedFromLaptop` marks a fix that is a Lidhop command. Any other fix is carried out on the host. */
export type HostCheck = Check & { isFixedFromLaptop?: boolean };

/** With `fetchInto`, the host's folder, a missing image is built or pulled first. */
export async function checkContainers(image = DEFAULT_IMAGE, fetchInto?: string): Promise<HostCheck[]> {
  try {
    const engine = await findEngine(image);
    if (engine.isRootless && (await exists('/run/systemd/system')) && !(await isLingering())) {
      const detail = `rootless ${engine.name} ends its containers at logout, and closing the laptop logs you out`;
      return [{ name: 'sandbox', status: 'fail', detail, fix: ENABLE_LINGER }];
    }
    if (!engine.hasImage && fetchInto) {
      await fetchImage(engine, image, fetchInto);
      engine.hasImage = true;
    }
    const { sizeEnforced } = await tryContainer(engine, image, 'small');
    const advisory = {
      detail: `advisory: ${engine.name} ignores limits here, and may be unable to pause`,
      fix: 'Use a rootful engine, or cgroups v2 with cpu and memory delegated to this user.',
    };
    return [
      { name: 'sandbox', status: 'ok', detail: `${engine.name} started one from ${image}` },
      sizeEnforced
        ? { name: 'sizes', status: 'ok', detail: `enforced by ${engine.name}` }
        : { name: 'sizes', status: 'warn', ...advisory },
    ];
  } catch (error) {
    if (!(error instanceof LidhopError)) throw error;
    return [
      {
        name: 'sandbox',
        status: 'fail',
        detail: error.message,
        fix: error.hint,
        isFixedFromLaptop: error instanceof MissingImageError,
      },
    ];
  }
}
