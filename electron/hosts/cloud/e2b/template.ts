import { createHash } from 'node:crypto';
import { type ConnectionOpts, Template } from 'e2b';
import { type SizeName, SIZES } from '../../../../shared/model/spec';

const DEFAULT_IMAGE = 'node:22-bookworm';
const PACKAGES = ['curl', 'git', 'tmux'];

/** On E2B a size belongs to a template. So each size and image gets one in the account, named after its recipe. */
export function templateName(size: SizeName, image = DEFAULT_IMAGE): string {
  return `lidhop-${size}-${createHash('sha256')
    .update([image, ...PACKAGES].join())
    .digest('hex')
    .slice(0, 8)}`;
}

export async function buildTemplate(options: ConnectionOpts, size: SizeName, image = DEFAULT_IMAGE): Promise<void> {
  const recipe = Template({ fileContextPath: '.' })
    .fromImage(image)
    .aptInstall(PACKAGES, { noInstallRecommends: true });
  const { cpus: cpuCount, gibibytes } = SIZES[size];
  await Template.build(recipe, templateName(size, image), { ...options, cpuCount, memoryMB: gibibytes * 1024 });
}
