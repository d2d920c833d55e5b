import { createHash } from 'node:crypto';
import type { Spec } from '../../../shared/model/spec';
import { MEGABYTE } from '../../../shared/text/quantities';
import { type ReturnedWorktree, SESSION_PREFIX, type SessionPlace } from '../../agents/definition';
import { LOCAL_AGENTS } from '../../agents/local';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { asLines } from '../../checkpoint/git/command';
import { onlyGrew, readSideFile, replaceFile, sameSideFile } from '../../checkpoint/side-files';
import type { Store } from '../../checkpoint/store';
import { NEWLINE } from '../../system/byte-reader';
import { exists } from '../../system/files';
import { firstOf, type Row, rowsIn } from '../../system/json-rows';
import type { Bytes } from '../../system/run';
import { hasReadableCopy, mayBeOtherAccount, readableHere } from './home-bytes';

/** The session as it was handed off, as it is on the laptop now, and as the sandbox left it. */
export interface SessionSides {
  store: Store;
  spec: Spec;
  place: SessionPlace;
  base: Checkpoint;
  /** What an earlier return of this handoff brought, which the laptop's conversation then goes on from. */
  returned?: Checkpoint;
  local: Checkpoint;
  remote: Checkpoint;
  /** The sandbox's key could not read what the laptop's account had encrypted. */
  hasForeignItems: boolean;
  worktrees: ReturnedWorktree[];
}

/** `keep`: the laptop has all there is. `replace`: the sandbox's goes on from it. `fork`: both went on. */
export type SessionMove = 'keep' | 'replace' | 'fork';

const namesIn = ({ manifest }: Checkpoint): string[] =>
  Object.keys(manifest.files).filter((name) => name.startsWith(SESSION_PREFIX));

const transcriptIn = ({ spec, place }: SessionSides, checkpoint: Checkpoint): string | undefined =>
  LOCAL_AGENTS[spec.agent].transcriptName(namesIn(checkpoint), place.id);

export async function planSession(sides: SessionSides): Promise<SessionMove> {
  const { store, spec, local, remote, returned: base = sides.base } = sides;
  const [name, localName] = [transcriptIn(sides, remote), transcriptIn(sides, local)];
  if (!name) return 'keep';
  if (!localName) return 'replace';
  if (localName !== name) return 'fork';
  if (await onlyGrew(store, remote, local, name)) return 'keep';
  if (await onlyGrew(store, local, remote, name)) return 'replace';
  if (LOCAL_AGENTS[spec.agent].accountBound && (await hasReadableCopy(sides, name))) return 'keep';

  const handedOff = base.manifest.files[name];
  if (
    handedOff === undefined ||
    !(await onlyGrew(store, base, local, name)) ||
    !(await onlyGrew(store, base, remote, name))
  )
    return 'fork';
  for await (const row of rowsIn(readSideFile(store, local, name, handedOff), undefined, { type: 'unreadable' })) {
    if (row.type === 'unreadable' || LOCAL_AGENTS[spec.agent].isConversation(row)) return 'fork';
  }
  return 'replace';
}

/** The same for the same work, so that a return which is run again makes no second copy. Its time part is the original's. */
function forkId(id: string, checkpoint: string): string {
  return (
    id.slice(0, 24) +
    createHash('sha256')
      .update(id + checkpoint)
      .digest('hex')
      .slice(0, 12)
  );
}

/** `from` and `to` have one length, so offsets into the file stay true. */
export async function* replacing(bytes: Bytes, from: string, to: string): AsyncGenerator<Buffer> {
  let held = Buffer.alloc(0);
  for await (const chunk of bytes) {
    const text = Buffer.concat([held, chunk]);
    for (let at = text.indexOf(from); at >= 0; at = text.indexOf(from, at + from.length)) text.write(to, at);
    const safe = Math.max(0, text.length - from.length + 1);
    yield text.subarray(0, safe);
    held = text.subarray(safe);
  }
  yield held;
}

async function* withHomecoming(
  sides: SessionSides,
  place: SessionPlace,
  name: string,
  bytes: Bytes,
): AsyncGenerator<Buffer> {
  const { store, base, remote, spec, worktrees } = sides;
  let lastByte: number | undefined;
  for await (const chunk of bytes) {
    lastByte = chunk.at(-1) ?? lastByte;
    yield chunk;
  }
  let lastRow: Row | undefined;
  for await (const row of rowsIn(
    readSideFile(store, remote, name, Math.max(0, (remote.manifest.files[name] ?? 0) - 8 * MEGABYTE)),
  ))
    lastRow = row;
  const agent = LOCAL_AGENTS[spec.agent];
  const transcripts = { handedOff: readSideFile(store, base, name), returned: readSideFile(store, remote, name) };
  const rows = [
    ...((await agent.worktreeRows?.(place, { ...transcripts, worktrees })) ?? []),
    agent.restoreSettingsRow(place, spec.permissions, lastRow),
  ];
  yield Buffer.from(`${lastByte === NEWLINE ? '' : '\n'}${asLines(rows.map((row) => JSON.stringify(row)))}`);
}

/** Writes the session's own files and no others. Returns the id that the sandbox's conversation has here. */
export async function bringSessionHome(sides: SessionSides, move: SessionMove): Promise<string> {
  const { store, spec, local, remote, returned: base = sides.base } = sides;
  const agent = LOCAL_AGENTS[spec.agent];
  const { id } = sides.place;
  const place = { ...sides.place, id: move === 'fork' ? forkId(id, remote.id) : id };
  const transcript = transcriptIn(sides, remote);
  const isRewritten = transcript !== undefined && move !== 'keep' && (await mayBeOtherAccount(sides, transcript));
  const contents = (name: string): Bytes => {
    const bytes = isRewritten ? readableHere(sides, name) : readSideFile(store, remote, name);
    return place.id === id ? bytes : replacing(bytes, id, place.id);
  };

  // The transcript goes last: once it is there, the session counts as home.
  const names =
    move === 'keep' || !transcript ? [] : [...namesIn(remote).filter((name) => name !== transcript), transcript];
  for (const name of names) {
    const homeName = name.replaceAll(id, place.id);
    const path = await agent.locate(place, homeName);
    if (!path) continue;
    const isOurs = move === 'replace' && name in local.manifest.files;
    const mayWrite = isOurs
      ? name === transcript || (sameSideFile(base, local, name) && !sameSideFile(local, remote, name))
      : !(await exists(path)) && (await agent.acceptsNewFile(place, homeName, await firstOf(rowsIn(contents(name)))));
    if (mayWrite)
      await replaceFile(
        path,
        name === transcript ? withHomecoming(sides, place, name, contents(name)) : contents(name),
      );
  }
  await agent.reopen(sides.place);
  return place.id;
}
