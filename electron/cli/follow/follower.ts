import { randomUUID } from 'node:crypto';
import { AGENT_TITLES } from '../../../shared/model/agents';
import { hasCode, isOutOfReach, LidhopError, reportOf } from '../../../shared/model/errors';
import type { Question } from '../../../shared/model/question';
import { isReadyToComeHome } from '../../../shared/rules/following';
import type { Strategy } from '../../../shared/rules/return-plan';
import { parseAnswer } from '../../../shared/rules/typed-answer';
import { SECOND } from '../../../shared/text/quantities';
import { followLine } from '../../../shared/view/follow-line';
import { QUESTION_VERBS, questionLines, typingHint } from '../../../shared/view/question-text';
import type { ReturnResult } from '../../../shared/view/return-views';
import { sessionLabel } from '../../../shared/view/session-names';
import type { SandboxView } from '../../../shared/view/views';
import {
  answerQuestion,
  bringBack,
  type Engine,
  findWhereabouts,
  type FollowedSession,
  returnIfClean,
  type SandboxHandle,
  sendPrompt,
} from '../../engine';
import { deferred, noop, Wakeup } from '../../system/async';
import { LiveLog } from './live-log';
import { PromptLine } from './prompt-line';
import { homeLines, menuLines, type ReturnMenu, returnMenu } from './return-menu';

const POLL_MS = SECOND;
const MOVING_POLL_MS = 100;
const RETRY_RETURN_MS = 15 * SECOND;
const TICK_MS = 250;
/** A tick that is this late means that the laptop slept, and the connection has probably died without saying so. */
const SLEPT_MS = 3 * SECOND;
const SIGN_OF_LIFE_MS = 500;
const KEYS_HINT = 'Type to instruct the agent · Ctrl-R brings it home now · Ctrl-C leaves it there';

/** A line that the user has entered, with what was being asked when they began to type it. */
interface EnteredLine {
  text: string;
  id: string;
  question: Question | null;
  menu: ReturnMenu | undefined;
  /** The sandbox may have it, so it can no longer be given to the agent here instead. */
  wasSent: boolean;
}

export type FollowOutcome =
  | { kind: 'left'; unsent: string }
  /** `typed` is for the agent here. `wasCalledHome` says that the user pressed the key. */
  | { kind: 'here'; typed: string; wasCalledHome: boolean };

/** Shows a session while it is in a sandbox, takes what the user types for it, and brings it home. */
export class Follower {
  readonly prompt: PromptLine;
  private readonly wakeup = new Wakeup();
  private readonly leaving = deferred();
  private hasLeft = false;
  private log?: LiveLog;
  private entered: EnteredLine[] = [];
  private askedAtLineStart: Pick<EnteredLine, 'question' | 'menu'> = { question: null, menu: undefined };
  private question: Question | null = null;
  private menu?: ReturnMenu;
  private isCalledHome = false;
  private wasCalledHome = false;
  /** No return is tried unasked before this time. */
  private returnAfter = 0;
  private lastProblem?: string;

  constructor(
    private readonly engine: Engine,
    private readonly followed: FollowedSession,
  ) {
    this.prompt = new PromptLine({
      onLineBegun: () => (this.askedAtLineStart = { question: this.question, menu: this.menu }),
      onLine: (text) => {
        this.entered.push({ text, id: randomUUID(), wasSent: false, ...this.askedAtLineStart });
        this.wakeup.wake();
      },
      onLineEdited: () => this.wakeup.wake(),
      onReturnKey: () => {
        this.isCalledHome = true;
        this.wakeup.wake();
      },
      onLeave: () => this.leave(),
    });
  }

  /** A return that has begun is finished first. */
  leave(): void {
    this.hasLeft = true;
    this.leaving.resolve();
    this.wakeup.wake();
  }

  async run(): Promise<FollowOutcome> {
    const { engine, prompt } = this;
    let tickedAt = engine.clock.sinceBoot().ms;
    const ticks = engine.clock.every(TICK_MS, () => {
      const sinceLast = engine.clock.sinceBoot().ms - tickedAt;
      tickedAt += sinceLast;
      if (sinceLast < SLEPT_MS) return;
      engine.hosts.dropDead(SIGN_OF_LIFE_MS);
      this.wakeup.wake();
    });
    prompt.setStatus(`Moved to ${this.followed.sandbox}`, KEYS_HINT);
    prompt.open();
    try {
      while (!this.hasLeft && !(await this.step().catch((error: unknown) => this.afterFailure(error))));
      this.log?.stop();
      await this.untilLineIsFinished();
      const typed = this.entered.map(({ text }) => text);
      return this.hasLeft
        ? { kind: 'left', unsent: [...typed, prompt.draft].join('\n').trim() }
        : { kind: 'here', typed: typed.join('\n\n'), wasCalledHome: this.wasCalledHome };
    } finally {
      ticks.cancel();
      this.log?.stop();
      prompt.close();
    }
  }

  /** What is half typed can't be handed to the agent's own input, so the agent opens once it is entered or deleted. */
  private async untilLineIsFinished(): Promise<void> {
    while (!this.hasLeft && this.prompt.draft !== '') {
      this.prompt.setStatus('Back on this computer', `Enter opens ${AGENT_TITLES[this.followed.agent]} with this text`);
      await this.wakeup.wait(POLL_MS);
    }
  }

  private async afterFailure(error: unknown): Promise<false> {
    const { message, hint } = reportOf(error);
    // A lost link shows in the status line, and another terminal that is bringing the work home is no failure.
    const isPassing = hasCode(error, 'busy') || (isOutOfReach(error) && !this.isCalledHome);
    if (!isPassing && (message !== this.lastProblem || this.isCalledHome))
      this.prompt.print([['red', message], ` ${hint}`]);
    if (!isPassing) this.returnAfter = this.engine.clock.now() + RETRY_RETURN_MS;
    this.lastProblem = message;
    this.isCalledHome &&= isPassing;
    await this.wakeup.wait(isPassing ? TICK_MS : POLL_MS);
    return false;
  }

  /** Returns true once the session is on this computer. */
  private async step(): Promise<boolean> {
    const where = await Promise.race([findWhereabouts(this.engine, this.followed), this.leaving.promise]);
    if (!where) return false;
    if (where.kind === 'here') return true;
    if (where.kind === 'moving') {
      this.prompt.setStatus(`Moving between this computer and ${this.followed.sandbox}`, KEYS_HINT);
      await this.wakeup.wait(MOVING_POLL_MS);
      return false;
    }
    if (await this.takeDecision(where.kind === 'fetched')) return true;
    if (where.kind === 'away' && (await this.whileAway(where.sandbox, where.view))) return true;
    if (where.kind === 'fetched' && !this.menu) await this.askAboutFetchedWork();
    await this.wakeup.wait(POLL_MS);
    return false;
  }

  private async whileAway(sandbox: SandboxHandle, view: SandboxView): Promise<boolean> {
    const isReady = isReadyToComeHome(view);
    if (view.overallState === 'working' && view.state === 'running') {
      // The agent has more work, so an earlier decision no longer holds.
      if (this.returnAfter === Infinity) this.returnAfter = 0;
      if (!this.wasCalledHome) this.menu = undefined;
    }
    const isDue = isReady && !this.menu && this.engine.clock.now() >= this.returnAfter;
    if ((isDue || this.isCalledHome) && !this.entered.some(({ wasSent }) => wasSent)) {
      if (await this.comeHome(view)) return true;
    } else if (!this.menu && (await this.sendEntered(sandbox, view))) return false;
    this.show(sandbox, view);
    return false;
  }

  private show(sandbox: SandboxHandle, view: SandboxView): void {
    const { prompt, engine } = this;
    const isFirstShowing = !this.log;
    if (!this.menu)
      this.log ??= new LiveLog(engine, sandbox, this.followed.sessionId, (...lines) => prompt.print(...lines));
    const own = view.sessions.find(({ sessionId }) => sessionId === this.followed.sessionId);
    const asker = own?.question ? own : view.sessions.find(({ question }) => question);
    // A question goes below the steps that led to it, which are still on their way at first.
    const question = isFirstShowing ? null : (asker?.question ?? null);
    if (asker && question && question.id !== this.question?.id) {
      this.log?.flush();
      const heading = `${sessionLabel(view.sessions, asker)} ${QUESTION_VERBS[question.kind]}:`;
      prompt.print([''], [['bold', heading]], ...questionLines(question).map((line) => [line]));
    }
    this.question = question;
    const hint = this.menu ? 'Type a number' : question ? `${typingHint(question)} Ctrl-R brings it home.` : KEYS_HINT;
    prompt.setStatus(followLine(view, engine.clock.now()), hint);
  }

  /** Returns whether anything was sent. A line that can't be delivered yet stays first in line, with its id. */
  private async sendEntered(sandbox: SandboxHandle, view: SandboxView): Promise<boolean> {
    const [line] = this.entered;
    if (!line || view.state === 'unreachable') return false;
    const { text, question, id } = line;
    line.wasSent = true;
    try {
      if (question)
        await answerQuestion(this.engine, sandbox, { questionId: question.id, answer: parseAnswer(question, text) });
      else {
        const { queue } = await sendPrompt(this.engine, sandbox, text, {
          sessionId: this.followed.sessionId,
          instructionId: id,
        });
        if (queue.some((queued) => queued.id === id)) this.prompt.print([['dim', `Queued: ${text}`]]);
      }
    } catch (error) {
      if (isOutOfReach(error)) throw error;
      const { message, hint } = reportOf(error);
      this.prompt.print([['red', message], ` ${hint}`]);
      if (!hasCode(error, 'usage')) this.prompt.putBack(text);
    }
    this.entered.shift();
    this.wakeup.wake();
    return true;
  }

  private async comeHome(view: SandboxView): Promise<boolean> {
    const { engine, prompt } = this;
    this.wasCalledHome = this.isCalledHome;
    prompt.setStatus(followLine(view, engine.clock.now()), 'Bringing it home…');
    const { kind, result } = await returnIfClean(engine, { id: view.id, progress: noop });
    this.isCalledHome = false;
    this.log?.flush();
    for (const session of view.sessions.filter(
      ({ agentState }) => agentState === 'failed' || agentState === 'interrupted',
    ))
      prompt.print([
        [
          'yellow',
          `${sessionLabel(view.sessions, session)} did not finish there. ${session.detail ?? view.detail ?? ''}`,
        ],
      ]);
    if (kind === 'home') prompt.print(...homeLines(result));
    else this.ask(result, false);
    return kind === 'home';
  }

  private ask(preview: ReturnResult, isFetched: boolean): void {
    this.menu = returnMenu(preview, isFetched);
    this.prompt.print(...menuLines(this.menu));
  }

  /** Somebody ran plain `lidhop back`, which applied nothing. Merging now would be against their choice. */
  private async askAboutFetchedWork(): Promise<void> {
    const { sandbox: id } = this.followed;
    const request = {
      id,
      cwd: '/',
      strategy: 'auto',
      dryRun: true,
      progress: noop,
      confirm: () => Promise.resolve(),
    } as const;
    this.ask(await bringBack(this.engine, request), true);
    this.prompt.setStatus(`The conversation is back from ${id}, and its work is not merged`, 'Type a number');
  }

  /** Acts on a line that was typed at the menu. Returns true if the agent can reopen. */
  private async takeDecision(isFetched: boolean): Promise<boolean> {
    const { menu } = this;
    const line = menu && this.entered.find((candidate) => candidate.menu === menu);
    if (!line) return false;
    const choice = /^\d+$/.test(line.text) ? menu.choices[Number(line.text) - 1] : undefined;
    this.entered = this.entered.filter((other) => other !== line);
    if (!choice) {
      this.prompt.print([`Type a number from 1 to ${menu.choices.length} first. Not sent: ${line.text}`]);
      return false;
    }
    this.menu = undefined;
    this.returnAfter = Infinity;
    if (choice.strategy === null) return isFetched;
    this.prompt.print(...homeLines(await this.returnAs(choice.strategy, menu.preview)));
    return true;
  }

  private returnAs(strategy: Strategy, { id, warningKeys }: ReturnResult): Promise<ReturnResult> {
    return bringBack(this.engine, {
      id,
      cwd: '/',
      strategy,
      commits: true,
      progress: noop,
      confirm(warnings) {
        const unseen = warnings.filter(({ key }) => !warningKeys.includes(key)).map(({ text }) => text);
        if (unseen.length === 0) return Promise.resolve();
        return Promise.reject(new LidhopError('needs_confirmation', unseen.join(' '), 'Nothing was changed.'));
      },
    });
  }
}
