import * as z from 'zod';
import { LidhopError } from '../../model/errors';
import { requireImageName } from './dockerfile';
import { refusal, refusalsIn, sandboxSettingsSchema } from './settings';

export const CONFIG_FILES = ['.devcontainer/devcontainer.json', '.devcontainer.json'];

const text = z.string().optional();
/** All that is passed on to the devcontainer CLI. Parsing drops the rest. */
const honouredSchema = sandboxSettingsSchema.extend({
  image: text,
  build: z
    .object({ dockerfile: text, context: text, target: text, args: z.record(z.string(), z.coerce.string()).optional() })
    .optional(),
  features: z.record(z.string(), z.unknown()).optional(),
  overrideFeatureInstallOrder: z.array(z.string()).optional(),
  // Features install some things for these users.
  containerUser: text,
  remoteUser: text,
});
export type DevcontainerConfig = z.infer<typeof honouredSchema>;

export const configFileSchema = honouredSchema
  .extend({
    build: honouredSchema.shape.build
      .unwrap()
      .extend({ options: z.array(z.unknown()).optional() })
      .optional(),
    // The older spelling of the two in `build`.
    dockerFile: text,
    context: text,
    customizations: z.looseObject({ lidhop: z.object({ enabled: z.boolean().optional() }).optional() }).optional(),
  })
  .loose();

/** The part of a repo's file that is honoured, and a warning for each part that is refused. Throws if none of it can be used. */
export function honouredPart(
  name: string,
  file: z.infer<typeof configFileSchema>,
): { config: DevcontainerConfig; warnings: string[] } {
  if (file.dockerComposeFile !== undefined) {
    const hint = 'Give it an "image" or a "build" instead, and reach the other services with --allow.';
    throw new LidhopError('bad_settings', 'it uses Compose, whose services could open the host.', hint);
  }
  const dockerfile = file.build?.dockerfile ?? file.dockerFile;
  const source =
    dockerfile === undefined
      ? { image: file.image, build: undefined }
      : { image: undefined, build: { ...file.build, dockerfile, context: file.build?.context ?? file.context ?? '.' } };
  if (!source.build && !source.image)
    throw new LidhopError('bad_settings', 'it names no image or Dockerfile.', 'Give it one.');
  if (source.image && !source.image.includes('${')) requireImageName(source.image);
  const options = file.build?.options?.length
    ? [refusal(name, '"build.options"', 'Use "build.args" and "build.target".')]
    : [];
  return { config: honouredSchema.parse({ ...file, ...source }), warnings: [...refusalsIn(name, file), ...options] };
}

/** Why a repo's devcontainer.json is not used, with the way on. */
export const notUsedWarning = (name: string, { message, hint }: { message: string; hint: string }): string =>
  `${name} is not used, and the sandbox gets the default image: ${message.replace(/\.?$/, '.')} ${hint}`;
