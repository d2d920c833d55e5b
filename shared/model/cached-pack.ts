import * as z from 'zod';
import { oidSchema } from './manifest';
import { digestSchema } from './spec';

export const MOST_COMMITS_PER_PACK = 200;

/**
 * A pack of committed objects that a host keeps for later sandboxes. It never holds uncommitted work or a conversation.
 * A `tree` has one commit with its files and no parents, and is compressed as a whole with Brotli. A `history` has all
 * that its commits reach, except what is in the pack that it comes `after`, and in those before that.
 */
export const cachedPackSchema = z.object({
  /** Random. The bytes under one name never change. */
  name: digestSchema,
  kind: z.enum(['tree', 'history']),
  commits: z.array(oidSchema).min(1).max(MOST_COMMITS_PER_PACK),
  after: digestSchema.nullable(),
});
export type CachedPack = z.infer<typeof cachedPackSchema>;

export const listedPackSchema = cachedPackSchema.extend({
  bytes: z.number(),
  /** Only for a pack whose upload was cut off: the SHA-256 of the bytes that have arrived. */
  hashSoFar: z.string().optional(),
});
export type ListedPack = z.infer<typeof listedPackSchema>;
