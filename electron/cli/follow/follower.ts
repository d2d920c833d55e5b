import { AGENT_TITLES } from '../../../shared/model/agents';
import { hasCode, isOutOfReach, LidhopError, reportOf } from '../../../shared/model/errors';
import type { Question } from '../../../shared/model/question';
import type { Strategy } from '../../../shared/rules/return-plan';
import { SECOND } from '../../../shared/text/quantities';
import type { ReturnResult } from '../../../shared/view/return-views';
import type { SandboxView } from '../../../shared/view/views';
import {
  bringBack,
  type Engine,
  findWhereabouts,
  type FollowedSession,
  returnIfClean,
  watchForWake,
  type Whereabouts,
} from '../../engine';
import { deferred, noop, Wakeup } from '../../system/async';
import { Outbox } from './outbox';
import { PromptLine } from './prompt-line';
import { homeLines, menuLines, type ReturnChoice, type ReturnMenu, returnMenu } from './return-menu';
import { KEYS_HINT, SessionScreen } from './session-screen';

const POLL_MS = SECOND;
const SOON_MS = 100;
const RETRY_RETURN_MS = 15 * SECOND;
const MENU_HINT = 'Type a number';

export interface FollowOutcome {
  /** False if the user left the session where it is. */
  isHere: boolean;
  /** The user pressed the key that brings it home. */
  wasCalledHome: boolean;
  /** What the user typed that no agent has been given. */
  unsent: string[];
}

/** Stays with a session while it is in a sandbox, passes on what the user types, and brings it home. */
export class Follower {
  readonly prompt: PromptLine;
  private readonly screen: SessionScreen;
  private readonly outbox: Outbox;
  private readonly wakeup = new Wakeup();
  private readonly leaving = deferred();
  private hasLeft = false;
  private askedAtLineStart: { question: Question | null; menu?: ReturnMenu } = { question: null };
  private menu?: ReturnMenu;
  private choice?: ReturnChoice;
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
      onLineBegun: () =>
        (this.askedAtLineStart = { question: this.outbox.unlessAnswered(this.screen.question), menu: this.menu }),
      onLine: (text) => this.onLine(text),
      onLineEmptied: () => this.wakeup.wake(),
      onReturnKey: () => {
        this.isCalledHome = true;
        this.wakeup.wake();
      },
      onLeave: () => this.leave(),
    });
    this.screen = new SessionScreen(engine, followed.sessionId, this.prompt, () => this.wakeup.wake());
    this.outbox = new Outbox(engine, followed.sessionId, this.prompt);
  }

  /** A return that has begun is finished first. */
  leave(): void {
    this.hasLeft = true;
    this.leaving.resolve();
    this.wakeup.wake();
  }

  async run(): Promise<FollowOutcome> {
    const { prompt, screen } = this;
    const wakeWatch = watchForWake(this.engine, () => this.wakeup.wake());
    prompt.setStatus(`In ${this.followed.sandbox}`, KEYS_HINT);
    prompt.open();
    try {
      let isHere = false;
      while (!isHere && !this.hasLeft) isHere = await this.step().catch((error: unknown) => this.afterFailure(error));
      screen.close();
      await this.untilLineIsFinished();
      const unsent = [...this.outbox.takeUnsent(), prompt.draft].filter((text) => text.trim() !== '');
      return { isHere: !this.hasLeft, wasCalledHome: this.wasCalledHome, unsent };
    } finally {
      wakeWatch.cancel();
      screen.close();
      prompt.close();
    }
  }

  private onLine(text: string): void {
    const { question, menu } = this.askedAtLineStart;
    if (menu && menu === this.menu) {
      this.choice = /^\d+$/.test(text) ? menu.choices[Number(text) - 1] : undefined;
      if (!this.choice) this.prompt.print([`Type a number from 1 to ${menu.choices.length} first. Not sent: ${text}`]);
    } else this.outbox.add(text, question);
    this.wakeup.wake();
  }

  /** What is half typed can't be handed to the agent's own input, so the agent opens once it is entered or deleted. */
  private async untilLineIsFinished(): Promise<void> {
    while (!this.hasLeft && this.prompt.draft !== '') {
      this.prompt.setStatus('Back on this computer', `Enter opens ${AGENT_TITLES[this.followed.agent]} with this text`);
      await this.wakeup.wait(POLL_MS);
    }
  }

  private async afterFailure(error: unknown): Promise<false> {
    // A lost link shows in the status line, and another terminal that is bringing the work home is no failure.
    const isPassing = hasCode(error, 'busy') || (isOutOfReach(error) && !this.isCalledHome);
    if (!isPassing) {
      const { message, hint } = reportOf(error);
      if (message !== this.lastProblem || this.isCalledHome) this.prompt.print([['red', message], ` ${hint}`]);
      this.lastProblem = message;
      this.isCalledHome = false;
      this.returnAfter = this.engine.clock.now() + RETRY_RETURN_MS;
    }
    await this.wakeup.wait(isPassing ? SOON_MS : POLL_MS);
    return false;
  }

  /** Returns true once the session is on this computer. */
  private async step(): Promise<boolean> {
    const where = await Promise.race([findWhereabouts(this.engine, this.followed), this.leaving.promise]);
    if (!where) return false;
    if (where.kind === 'here') return true;
    if (where.kind === 'moving')
      this.prompt.setStatus(`Moving between this computer and ${this.followed.sandbox}`, KEYS_HINT);
    else if (await this.actOnChoice(where.kind === 'fetched')) return true;
    else if (where.kind === 'fetched') await this.askAboutFetchedWork();
    else if (await this.whileAway(where)) return true;
    await this.wakeup.wait(where.kind === 'moving' ? SOON_MS : POLL_MS);
    return false;
  }

  private async whileAway({ sandbox, view, isReady }: Whereabouts & { kind: 'away' }): Promise<boolean> {
    if (view.state === 'running' && view.overallState === 'working') {
      // The agent has been given more to do, so what was asked or decided about its earlier work no longer holds.
      if (this.returnAfter === Infinity) this.returnAfter = 0;
      this.menu = undefined;
    }
    const isDue = isReady && !this.menu && this.engine.clock.now() >= this.returnAfter;
    if ((isDue || this.isCalledHome) && !this.outbox.hasUnconfirmed) {
      if (await this.comeHome(view)) return true;
    } else if (!this.menu && view.state !== 'unreachable' && (await this.outbox.sendNext(sandbox, view))) {
      // The view is from before the line, which may have closed the question.
      this.screen.question = null;
      this.wakeup.wake();
      return false;
    }
    if (this.menu) this.screen.showStatus(view, MENU_HINT);
    else this.screen.show(sandbox, view);
    return false;
  }

  private async comeHome(view: SandboxView): Promise<boolean> {
    this.wasCalledHome ||= this.isCalledHome;
    this.screen.showStatus(view, 'Bringing it home…');
    const { kind, result, wasHome } = await returnIfClean(this.engine, { id: view.id, progress: noop });
    this.isCalledHome = false;
    this.screen.showUnfinished(view);
    if (kind === 'needs-user') this.ask(returnMenu(result, false));
    else if (!wasHome) this.prompt.print(...homeLines(result));
    return kind === 'home';
  }

  private ask(menu: ReturnMenu): void {
    this.menu = menu;
    this.choice = undefined;
    this.prompt.print(...menuLines(menu));
  }

  /** Somebody ran plain `lidhop back`, which applied nothing. Merging unasked would be against their choice. */
  private async askAboutFetchedWork(): Promise<void> {
    const { sandbox: id } = this.followed;
    if (this.menu?.isFetched) return;
    this.ask(returnMenu(await this.bringBackBy('auto', [], true), true));
    this.prompt.setStatus(`The conversation is back from ${id}, and its work is not merged`, MENU_HINT);
  }

  /** Returns true if the agent can reopen. */
  private async actOnChoice(isFetched: boolean): Promise<boolean> {
    const { menu, choice } = this;
    if (!menu || !choice) return false;
    this.menu = undefined;
    this.choice = undefined;
    this.returnAfter = Infinity;
    if (choice.strategy === null) return isFetched;
    this.prompt.print(...homeLines(await this.bringBackBy(choice.strategy, menu.preview.warningKeys)));
    return true;
  }

  private bringBackBy(strategy: Strategy, seenWarningKeys: string[], dryRun = false): Promise<ReturnResult> {
    return bringBack(this.engine, {
      id: this.followed.sandbox,
      cwd: '/',
      strategy,
      commits: true,
      dryRun,
      progress: noop,
      confirm(warnings) {
        const unseen = warnings.filter(({ key }) => !seenWarningKeys.includes(key)).map(({ text }) => text);
        if (unseen.length === 0) return Promise.resolve();
        return Promise.reject(new LidhopError('needs_confirmation', unseen.join(' '), 'Nothing was changed.'));
      },
    });
  }
}
