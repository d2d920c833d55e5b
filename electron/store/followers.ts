// The terminals in which `lidhop claude`, `lidhop codex` or `lidhop follow` runs: one file each, named by the process.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema, sessionIdSchema } from '../../shared/model/agent-schemas';
import { sandboxIdSchema } from '../../shared/model/spec';
import { listFolder } from '../system/files';
import { processInfo } from '../system/processes';
import { StoredFormat } from './stored-file';

const followedSchema = z.object({ sandbox: sandboxIdSchema, agent: agentSchema, sessionId: sessionIdSchema });
/** A session that has left a terminal for a sandbox. */
export type FollowedSession = z.infer<typeof followedSchema>;

const followerSchema = z.object({
  pid: z.number(),
  /** Tells the process from a later one with its id. */
  started: z.string(),
  /** Null while the agent runs in the terminal. Whoever ends that agent for a move sets this first. */
  session: followedSchema.nullable(),
});
export type Follower = z.infer<typeof followerSchema>;
const format = new StoredFormat(followerSchema);

const folderOf = (home: string): string => join(home, 'terminals');
const fileOf = (home: string, pid: number): string => join(folderOf(home), `${pid}.json`);

export const saveFollower = (home: string, follower: Follower): Promise<void> =>
  format.write(fileOf(home, follower.pid), follower);

export const readFollower = (home: string, pid: number): Promise<Follower | undefined> =>
  format.read(fileOf(home, pid));

export const forgetFollower = (home: string, pid: number): Promise<void> => rm(fileOf(home, pid), { force: true });

/** Also removes the files of processes that were killed. */
export async function liveFollowers(home: string): Promise<Follower[]> {
  const followers: Follower[] = [];
  for (const name of (await listFolder(folderOf(home))).filter((entry) => /^\d+\.json$/.test(entry))) {
    const follower = await readFollower(home, parseInt(name, 10));
    if (!follower) continue;
    if ((await processInfo(follower.pid))?.started === follower.started) followers.push(follower);
    else await forgetFollower(home, follower.pid);
  }
  return followers;
}

/** The sessions of a sandbox that a terminal is waiting to reopen. */
export async function followedSessionsIn(home: string, sandbox: string): Promise<FollowedSession[]> {
  return (await liveFollowers(home)).flatMap(({ session }) => (session?.sandbox === sandbox ? session : []));
}
