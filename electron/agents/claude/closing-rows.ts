import { randomUUID } from 'node:crypto';
import { pick, type Row, textAt } from '../../system/json-rows';
import type { ArrivingTranscript } from '../import-rules';
import type { ReturningSession, SessionSnapshot } from '../session-import';
import { lastRowsIn, lastValue } from '../snapshot-rows';
import { modeOf } from './facts';
import { worktreeRows } from './worktree';

/** The name on a row that follows all that came from a sandbox: the notice, or without one the last row. */
export const RETURN_HOOK = 'Lidhop';

/** Context from a hook reaches the model with the next request, and is not shown as anybody's message. */
async function noticeRow({ place, notice, remote }: ReturningSession, transcript: string): Promise<Row> {
  const last = await lastValue(lastRowsIn(remote, transcript, ['"parentUuid"']), (row) =>
    row.uuid && row.isSidechain !== true ? row : undefined,
  );
  return {
    parentUuid: textAt(last, 'uuid') ?? null,
    isSidechain: false,
    type: 'attachment',
    attachment: {
      type: 'hook_additional_context',
      content: [notice],
      hookName: RETURN_HOOK,
      toolUseID: 'Lidhop',
      hookEvent: 'SessionStart',
    },
    uuid: randomUUID(),
    timestamp: new Date().toISOString(),
    ...pick(last, ['userType', 'version', 'gitBranch']),
    cwd: place.cwd,
    sessionId: place.id,
  };
}

/** The title that the user gave the session, and the one that Claude Code made from its first prompt. */
export async function titlesAmong(
  readRows: (marks: string[]) => AsyncIterable<Row>,
): Promise<{ custom?: string; generated?: string }> {
  let custom: string | undefined;
  let generated: string | undefined;
  for await (const row of readRows(['"custom-title"', '"ai-title"'])) {
    custom = textAt(row, 'customTitle') ?? custom;
    generated = textAt(row, 'aiTitle') ?? generated;
  }
  return { custom, generated };
}

export const titlesIn = (snapshot: SessionSnapshot, transcript: string): ReturnType<typeof titlesAmong> =>
  titlesAmong((marks) => lastRowsIn(snapshot, transcript, marks));

/** Claude Code looks for a title only near a transcript's ends. One that it made in the sandbox is about Lidhop's words. */
async function titleRows(session: ReturningSession, { name, lastPrompt }: ArrivingTranscript): Promise<Row[]> {
  const sessionId = session.place.id;
  const [before, here, there] = await Promise.all([
    titlesIn(session.common, name),
    titlesIn(session.local, name),
    titlesIn(session.remote, name),
  ]);
  const customTitle = there.custom && there.custom !== before.custom ? there.custom : here.custom;
  const aiTitle = here.generated ?? (there.generated && (lastPrompt ?? there.generated));
  return [
    ...(aiTitle ? [{ type: 'ai-title', aiTitle, sessionId }] : []),
    ...(customTitle ? [{ type: 'custom-title', customTitle, sessionId }] : []),
  ];
}

export async function closingRows(session: ReturningSession, transcript: ArrivingTranscript): Promise<Row[]> {
  const { name, lastPrompt } = transcript;
  const sessionId = session.place.id;
  const [notice, titles, worktree] = await Promise.all([
    noticeRow(session, name),
    titleRows(session, transcript),
    worktreeRows(session, name),
  ]);
  // The list of sessions shows this prompt for one that has no title. The session goes on from this leaf.
  const latest = { type: 'last-prompt', lastPrompt, leafUuid: notice.uuid, sessionId };
  return [
    ...(notice.parentUuid === null ? [] : [notice, latest]),
    ...titles,
    ...worktree,
    {
      type: 'permission-mode',
      permissionMode: modeOf(session.permissions),
      sessionId,
      ...(notice.parentUuid === null && { hookName: RETURN_HOOK }),
    },
  ];
}
