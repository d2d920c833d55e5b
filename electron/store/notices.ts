import { join } from 'node:path';
import * as z from 'zod';
import { StoredFormat } from './stored-file';

const noticesSchema = z.object({
  /** By key, the notices that follow from the state: since when each has held, and whether it has been read. */
  standing: z.record(z.string(), z.object({ at: z.number(), isRead: z.boolean() })),
  /** The unread notices about something that happened once. `offers` is any text, so that a later release can add one. */
  happened: z.array(
    z.object({
      key: z.string(),
      at: z.number(),
      title: z.string(),
      body: z.string(),
      sandbox: z.string().nullable(),
      offers: z.string().nullable(),
    }),
  ),
});
export type StoredNotices = z.infer<typeof noticesSchema>;

const format = new StoredFormat(noticesSchema);
const fileOf = (home: string): string => join(home, 'notices.json');

export const readNotices = async (home: string): Promise<StoredNotices> =>
  (await format.read(fileOf(home))) ?? { standing: {}, happened: [] };

export const saveNotices = (home: string, notices: StoredNotices): Promise<void> => format.write(fileOf(home), notices);
