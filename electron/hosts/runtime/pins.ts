import type { HostProgram } from '../../../shared/model/host-programs';
import pins from './pins.json';

/** A file of conda-forge. build/renew-pins.mjs chooses them. */
export interface Pin {
  file: string;
  sha256: string;
}

export interface ProcessorPins {
  /** micromamba, which installs the packages. */
  installer: Pin;
  /** Empty where they could not be pinned. */
  packages: (Pin & { programs: string[] })[];
}

/** By what `uname -m` prints. */
export const PROCESSORS: Partial<Record<string, ProcessorPins>> = pins.processors;
/** conda's own setting for a mirror replaces this. */
export const DEFAULT_CHANNEL_ALIAS = 'https://conda.anaconda.org';

/**
 * The lines of the file that micromamba installs from, with CHANNEL for conda-forge's URL. Without pins it chooses the
 * packages itself, and verifies them against the channel's index.
 */
export function packageList({ packages }: ProcessorPins, wanted: readonly HostProgram[]): string[] {
  if (packages.length === 0) return wanted.map((program) => pins.specs[program]);
  const needed = packages.filter(({ programs }) => wanted.some((program) => programs.includes(program)));
  return ['@EXPLICIT', ...needed.map(({ file, sha256 }) => `CHANNEL/${file}#${sha256}`)];
}
