import { randomUUID } from 'node:crypto';
import { pick, type Row, textAt } from '../../system/json-rows';
import type { ReturningSession } from '../session-import';
import type { ArrivingTranscript } from '../transcript-import';
import { modeOf } from './facts';
import { worktreeRows } from './worktree';

/** Context from a hook reaches the model with the next request, and is not shown as anybody's message. */
async function noticeRow({ place, notice }: ReturningSession, transcript: ArrivingTranscript): Promise<Row> {
  let last: Row | undefined;
  for await (const row of transcript.lastRows(['"parentUuid"'])) if (row.uuid && row.isSidechain !== true) last = row;
  return {
    parentUuid: textAt(last, 'uuid') ?? null,
    isSidechain: false,
    type: 'attachment',
    attachment: {
      type: 'hook_additional_context',
      content: [notice],
      hookName: 'Lidhop',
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

export async function closingRows(session: ReturningSession, transcript: ArrivingTranscript): Promise<Row[]> {
  const notice = await noticeRow(session, transcript);
  const { lastPrompt } = transcript;
  // The list of sessions shows this prompt for one that has no title. The session goes on from this leaf.
  const latest = { type: 'last-prompt', lastPrompt, leafUuid: notice.uuid, sessionId: session.place.id };
  return [
    ...(notice.parentUuid === null ? [] : [notice, latest]),
    ...(await worktreeRows(session, transcript.name)),
    { type: 'permission-mode', permissionMode: modeOf(session.permissions), sessionId: session.place.id },
  ];
}
