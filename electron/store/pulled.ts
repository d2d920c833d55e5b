import { rm } from 'node:fs/promises';
import * as z from 'zod';
import { oidSchema } from '../../shared/model/manifest';
import { sandboxFile } from './sandbox-folder';
import { StoredFormat } from './stored-file';

/** The latest of a sandbox's checkpoints that has been copied into the laptop's store. */
const pulledSchema = z.object({
  checkpoint: oidSchema,
  at: z.number(),
  /** The packs in the store that hold the checkpoint's chain, which begins at `base`. */
  base: oidSchema.optional(),
  packs: z.array(z.string()).optional(),
});
export type PulledCheckpoint = z.infer<typeof pulledSchema>;

const format = new StoredFormat(pulledSchema);
const fileOf = (home: string, id: string): string => sandboxFile(home, id, 'pulled.json');

export const readPulled = (home: string, id: string): Promise<PulledCheckpoint | undefined> =>
  format.read(fileOf(home, id));

export const savePulled = (home: string, id: string, pulled: PulledCheckpoint): Promise<void> =>
  format.write(fileOf(home, id), pulled);

export const forgetPulled = (home: string, id: string): Promise<void> => rm(fileOf(home, id), { force: true });
