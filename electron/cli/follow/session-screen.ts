import type { Question } from '../../../shared/model/question';
import type { LogEntry } from '../../../shared/model/warden-state';
import { followLine } from '../../../shared/view/follow-line';
import { logPieces } from '../../../shared/view/log-pieces';
import { QUESTION_VERBS, questionLines, typingHint } from '../../../shared/view/question-text';
import { sessionLabel } from '../../../shared/view/session-names';
import type { SandboxView } from '../../../shared/view/views';
import { followLog } from '../../client/terminal';
import { type Engine, linkTo, type SandboxHandle } from '../../engine';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { PromptLine } from './prompt-line';

export const KEYS_HINT = 'Type to instruct the agent · Ctrl-R brings it home now · Ctrl-C leaves it there';

const OUTPUT_LINES = 8;
/** A whole night's log arrives at once, and only its end is shown. The agent shows all of it when it reopens. */
const MOST_AT_ONCE = 30;
const BATCH_MS = 50;

/** Shows one session while it is in a sandbox: its steps as they are taken, a question, and the status line. */
export class SessionScreen {
  /** The question that a line begun now would answer. */
  question: Question | null = null;
  private readonly stopped = new AbortController();
  private printedQuestionId?: string;
  private isFollowingLog = false;
  private unprinted: LogEntry[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly sessionId: string,
    private readonly prompt: PromptLine,
    /** The agent has said something, or the sandbox has, so the status may have changed too. */
    private readonly onNews: () => void,
  ) {}

  show(sandbox: SandboxHandle, view: SandboxView): void {
    // A question goes below the steps that led to it, which are still on their way at first.
    if (this.isFollowingLog) this.showQuestion(view);
    else this.followLog(sandbox);
    this.showStatus(view, this.question ? `${typingHint(this.question)} Ctrl-R brings it home.` : KEYS_HINT);
  }

  showStatus(view: SandboxView, hint: string): void {
    this.prompt.setStatus(followLine(view, this.engine.clock.now()), hint);
  }

  /** Names the sessions that ended short of their task. */
  showUnfinished({ sessions, detail: sandboxDetail }: SandboxView): void {
    this.flush();
    for (const session of sessions.filter(
      ({ agentState }) => agentState === 'failed' || agentState === 'interrupted',
    )) {
      const why = session.detail ?? sandboxDetail ?? '';
      this.prompt.print([['yellow', `${sessionLabel(sessions, session)} did not finish there. ${why}`]]);
    }
  }

  close(): void {
    this.flush();
    this.stopped.abort();
  }

  /** This session's question comes first. Another's also keeps the work from coming home, so it is shown too. */
  private showQuestion({ sessions }: SandboxView): void {
    const asking = sessions.filter(({ question }) => question);
    const asker = asking.find(({ sessionId }) => sessionId === this.sessionId) ?? asking[0];
    if (asker?.question && asker.question.id !== this.printedQuestionId) {
      this.printedQuestionId = asker.question.id;
      this.flush();
      const heading = `${sessionLabel(sessions, asker)} ${QUESTION_VERBS[asker.question.kind]}:`;
      this.prompt.print([''], [['bold', heading]], ...questionLines(asker.question).map((line) => [line]));
    }
    this.question = asker?.question ?? null;
  }

  private followLog(sandbox: SandboxHandle): void {
    const { engine, sessionId } = this;
    const onEntry = (entry: LogEntry): Promise<void> => {
      if (entry.kind !== 'tool' && entry.kind !== 'output') this.onNews();
      // A question is shown in full from the status.
      if ((entry.sessionId ?? sessionId) !== sessionId || entry.questionId) return Promise.resolve();
      if (this.unprinted.length === 0) engine.clock.after(BATCH_MS, () => this.flush());
      this.unprinted = [...this.unprinted.slice(1 - MOST_AT_ONCE), entry];
      return Promise.resolve();
    };
    this.isFollowingLog = true;
    void followLog(linkTo(engine, sandbox), { onLink: noop, signal: this.stopped.signal }, 0, onEntry).catch(
      logIgnored(`follow the log of ${sandbox.record.id}`),
    );
  }

  private flush(): void {
    const entries = this.unprinted.splice(0);
    if (entries.length > 0 && !this.stopped.signal.aborted)
      this.prompt.print(...entries.map((entry) => logPieces(entry, OUTPUT_LINES)));
  }
}
