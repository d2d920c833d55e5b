import type { LogEntry } from '../../../shared/model/warden-state';
import { clip } from '../../../shared/text/plain-text';
import { isAboutSession } from '../../../shared/view/log-text';
import { chooseSession, labelInLog } from '../../../shared/view/session-names';
import { flag } from '../flags';
import type { SandboxCommand } from '../sandbox-command';
import { sessionFlag } from '../session-flag';
import { print } from '../terminal';

const SHOWN_OUTPUT_LINES = 12;
/** The log has all of an open question, so only its start is repeated at the end. */
const REPEATED_QUESTION = 300;

export const logs: SandboxCommand = {
  syntax: 'logs [id]',
  description: 'read what the agent has done',
  flags: [flag('-f, --follow', 'go on until it is no longer working'), sessionFlag('only this one’s steps')],
  examples: ['logs -f', 'logs --session codex'],
  async run(context, id: string | undefined, { follow = false, session }: { follow?: boolean; session?: string }) {
    const { askingSessions } = await import('../../../shared/view/describe');
    const { logPieces } = await import('../../../shared/view/log-pieces');
    const { showQuestions } = await import('../show/question');
    const sandbox = await context.sandbox(id);
    const before = await sandbox.view();
    const only = session === undefined ? null : chooseSession(before.sessions, session).sessionId;
    const entries: object[] = [];
    const onEntry = (entry: LogEntry): void => {
      if (!isAboutSession(entry, only)) return;
      const label = only === null ? labelInLog(before.sessions, entry.sessionId) : undefined;
      if (context.wantsJson) entries.push({ ...entry, at: new Date(entry.at).toISOString() });
      else print(...logPieces(entry, SHOWN_OUTPUT_LINES, label));
    };
    const view = (await sandbox.readLog(follow, onEntry)) ?? before;
    const asking = askingSessions(view)
      .filter((each) => isAboutSession(each, only))
      .map((each) => ({ ...each, question: { ...each.question, text: clip(each.question.text, REPEATED_QUESTION) } }));
    context.output(entries, () => showQuestions(view, print, asking));
  },
};
