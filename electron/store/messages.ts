import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { listFolder } from '../system/files';
import { StoredFormat } from './stored-file';

// What a process with no terminal or window has to tell the user. The app or the next command passes it on.

const messageSchema = z.object({ title: z.string(), body: z.string() });
const format = new StoredFormat(messageSchema);
export type UserMessage = z.infer<typeof messageSchema>;

const folderOf = (home: string): string => join(home, 'messages');

export const queueMessage = (home: string, message: UserMessage): Promise<void> =>
  format.write(join(folderOf(home), `${randomUUID()}.json`), message);

export async function takeMessages(home: string): Promise<UserMessage[]> {
  const messages: UserMessage[] = [];
  for (const name of (await listFolder(folderOf(home))).filter((entry) => entry.endsWith('.json'))) {
    const message = await format.read(join(folderOf(home), name));
    await rm(join(folderOf(home), name), { force: true });
    if (message) messages.push(message);
  }
  return messages;
}
