import { PassThrough } from 'node:stream';
import type { AgentEvent } from '../../../shared/model/warden-state';
import { TERMINAL_INPUT, type TerminalSize, terminalSizeSchema } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { deferred } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { parseRow } from '../../system/json-rows';
import type { Exchange } from '../../wire/peer';
import type { Activity } from './run-reports';
import { showScreen } from './screen';
import { type StepActions, StepsView } from './steps-view';
import type { TmuxJob } from './tmux';

const KEPT_STEPS = 100;
const TYPING_MS = 2 * SECOND;

/** What a run shows its viewers: the agent's own UI, or its steps while that can't be opened yet. */
export class RunScreen {
  /** Somebody has asked for the agent's UI. */
  isWanted = false;
  private content?: TmuxJob | 'steps';
  private replaced = deferred();
  private steps: AgentEvent[] = [];
  private activity?: Activity;
  private readonly stepsViews = new Set<StepsView>();
  private lastKeyAt = 0;

  constructor(
    private readonly title: string,
    private readonly actions: StepActions,
  ) {}

  get showsUi(): boolean {
    return typeof this.content === 'object';
  }

  get isViewerTyping(): boolean {
    const isInUi = this.showsUi && Date.now() - this.lastKeyAt < TYPING_MS;
    return isInUi || [...this.stepsViews].some((view) => view.hasDraft);
  }

  show(content: TmuxJob | 'steps' | undefined): void {
    if (content === this.content) return;
    const { replaced } = this;
    this.content = content;
    this.replaced = deferred();
    replaced.resolve();
  }

  /** Lets the viewers go. */
  close(): void {
    this.show(undefined);
  }

  addStep(step: AgentEvent): void {
    this.steps = [...this.steps, step].slice(-KEPT_STEPS);
    for (const view of this.stepsViews) view.addStep(step);
  }

  setActivity(activity: Activity): void {
    this.activity = activity;
    for (const view of this.stepsViews) view.setActivity(activity);
  }

  /** Serves one viewer, from one content to the next, until the screen closes or the viewer leaves. */
  async view(firstSize: TerminalSize, history: number, exchange: Exchange): Promise<void> {
    let size = firstSize;
    let input: PassThrough | undefined;
    const left = deferred();
    exchange.signal.addEventListener('abort', () => left.resolve());
    const passInput = async (): Promise<void> => {
      for await (const chunk of exchange.input) {
        if (chunk[0] === TERMINAL_INPUT.size) size = terminalSizeSchema.parse(parseRow(chunk.subarray(1)));
        else this.lastKeyAt = Date.now();
        input?.write(chunk);
      }
    };
    passInput().catch(logIgnored('pass on a viewer’s keys'));

    while (this.isWanted && this.content && !exchange.signal.aborted) {
      const { content } = this;
      const over = Promise.race([this.replaced.promise, left.promise]);
      input = new PassThrough({ objectMode: true });
      const part = { ...exchange, input };
      if (content === 'steps') await this.viewSteps(size, part, over);
      else await showScreen(content.folder, size, history, part).catch(logIgnored('show the agent’s UI'));
      input.end();
      input = undefined;
      await over;
    }
  }

  private async viewSteps(size: TerminalSize, exchange: Exchange, over: Promise<void>): Promise<void> {
    const view = new StepsView(this.title, size, exchange, this.actions);
    for (const step of this.steps) view.addStep(step);
    if (this.activity) view.setActivity(this.activity);
    this.stepsViews.add(view);
    await over;
    this.stepsViews.delete(view);
    view.close();
  }
}
