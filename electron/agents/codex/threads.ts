import { randomUUID } from 'node:crypto';
import type { Answer } from '../../../shared/model/question';
import { SECOND } from '../../../shared/text/quantities';
import { pollUntil, SerialQueue } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { DONE, WORKING } from '../driving';
import { approvalOf } from '../questions';
import type { AgentRequest, LaunchContext, RunHost, RunStatus } from '../sandbox-agent';
import type { AppServerClient } from './app-server';
import { describeEdit } from './items';
import { accessOf, startsPlanning, turnAccessOf } from './launch';
import { resetIn } from './login';
import { parseServerRequest } from './server-requests';
import { INSTRUCTION_PREFIX, ThreadReader } from './thread-reader';

/** A new thread can be joined only once its first rows are on disk. */
const JOIN_MS = 10 * SECOND;

/** The threads of one app server: the session's own, its subagents', and those that the user begins in the UI. */
export class Threads {
  id = '';
  private reader = new ThreadReader();
  private readonly messages = new SerialQueue();
  private readonly open = new Map<unknown, AgentRequest>();
  private planRequest?: AgentRequest;
  /** The other threads that are in mid-turn. */
  private readonly active = new Set<string>();
  private readonly edits = new Map<unknown, string>();
  private hasCommands = false;
  /** An instruction has been sent whose turn has not been notified yet. */
  private isStarting = false;
  private settings: Row = {};
  private isPlanning: boolean;
  /** The thread has the narrower access of plan mode. */
  private isRestricted: boolean;

  constructor(
    private readonly client: Pick<AppServerClient, 'call' | 'send'>,
    private readonly host: Pick<RunHost, 'onEvents' | 'onChange' | 'onSession' | 'onPlanMode'>,
    private readonly launch: LaunchContext,
  ) {
    this.isPlanning = this.isRestricted = startsPlanning(launch);
  }

  get requests(): AgentRequest[] {
    return [...this.open.values(), ...(this.planRequest ? [this.planRequest] : [])];
  }

  get status(): RunStatus | undefined {
    const { turn } = this.reader;
    if (turn === 'working' || this.isStarting) return WORKING;
    if (turn === DONE && this.active.size > 0) return { ...WORKING, isBetweenTurns: true };
    // Codex is not woken by the end of a background command, so it waits for none.
    return turn && { ...turn, hasBackgroundTasks: this.hasCommands || this.active.size > 0 };
  }

  async start(threadParams: Row = {}): Promise<void> {
    const { session, cwd } = this.launch;
    // Without a folder, Codex runs in the one that the thread recorded.
    const params = { cwd, ...threadParams, ...accessOf(this.launch, this.isPlanning), ...(await this.modelIfNone()) };
    const opened = await (session.sessionId
      ? this.client.call('thread/resume', { ...params, threadId: session.sessionId, excludeTurns: true })
      : this.client.call('thread/start', params));
    this.id = textAt(opened, 'thread', 'id') ?? '';
    this.settings = { model: at(opened, 'model'), reasoning_effort: at(opened, 'reasoningEffort') };
  }

  /** An earlier release brought a `lidhop run` session home with an empty model, which the app server refuses. */
  private async modelIfNone(): Promise<{ model?: string }> {
    const { sessionId, permissions } = this.launch.session;
    if (!sessionId || textAt(permissions, 'thread', 'model') !== '') return {};
    const models = listAt(await this.client.call('model/list', {}), 'data');
    const usual = models.find((model) => at(model, 'isDefault') === true);
    return { model: textAt(permissions, 'model') || textAt(usual, 'model') };
  }

  leavePlanMode(): void {
    this.isPlanning = false;
  }

  /** In mid-turn, Codex adds the text to the turn. */
  async instruct(text: string): Promise<void> {
    const { isPlanning, settings } = this;
    const isNewTurn = this.reader.turn !== 'working';
    const isLifted = isNewTurn && this.isRestricted && !isPlanning;
    const collaborationMode = { mode: isPlanning ? 'plan' : 'default', settings };
    this.isStarting = isNewTurn;
    try {
      await this.client.call('turn/start', {
        threadId: this.id,
        clientUserMessageId: INSTRUCTION_PREFIX + randomUUID(),
        input: [{ type: 'text', text }],
        ...(isNewTurn && { collaborationMode }),
        ...(isLifted && (await turnAccessOf(this.launch))),
      });
      if (isLifted) this.isRestricted = false;
      if (isNewTurn) this.planRequest = undefined;
    } catch (error) {
      this.isStarting = false;
      throw error;
    } finally {
      this.host.onChange();
    }
  }

  async interrupt(): Promise<void> {
    const { turn, turnId } = this.reader;
    if (turn === 'working') await this.client.call('turn/interrupt', { threadId: this.id, turnId });
  }

  /** Looks whether the background commands have ended. */
  poll(): Promise<void> {
    return this.messages.run(async () => {
      if (!this.hasCommands) return;
      await this.countCommands();
      this.host.onChange();
    });
  }

  receive(message: Row): Promise<void> {
    return this.messages.run(async () => {
      await this.handle(message).catch(logIgnored('follow Codex'));
      this.host.onChange();
    });
  }

  private async countCommands(): Promise<void> {
    const listed = await this.client
      .call('thread/backgroundTerminals/list', { threadId: this.id })
      .catch(logIgnored('list Codex’s background commands'));
    this.hasCommands = listAt(listed, 'data').length > 0;
  }

  private async handle({ id, method, params }: Row): Promise<void> {
    const name = String(method);
    const threadId = textAt(params, 'threadId') ?? '';
    if (id !== undefined) return this.ask(id, name, params);
    if (name === 'account/rateLimits/updated') this.reader.limitResetsAt = resetIn(at(params, 'rateLimits'));
    if (name === 'serverRequest/resolved') this.open.delete(at(params, 'requestId'));
    if (at(params, 'item', 'type') === 'fileChange') {
      if (name === 'item/started') this.edits.set(at(params, 'item', 'id'), describeEdit(at(params, 'item')));
      else this.edits.delete(at(params, 'item', 'id'));
    }
    if (threadId === this.id) return this.readOwn(name, params);
    if (name !== 'thread/status/changed') return;
    if (at(params, 'status', 'type') !== 'active') this.active.delete(threadId);
    else if (!this.active.has(threadId)) await this.meet(threadId);
  }

  private async readOwn(method: string, params: unknown): Promise<void> {
    if (method === 'thread/settings/updated') {
      const settings = at(params, 'threadSettings');
      this.settings = { model: at(settings, 'model'), reasoning_effort: at(settings, 'effort') };
      // A resumed thread repeats its old mode until a turn has set one.
      if (this.reader.turn !== undefined || this.launch.isPlanning === undefined)
        await this.setPlanning(at(settings, 'collaborationMode', 'mode') === 'plan');
    }
    if (method === 'turn/completed') await this.countCommands();
    await this.host.onEvents(this.reader.read(method, params));
    if (method === 'turn/started' || method === 'turn/completed') {
      this.isStarting = false;
      this.offerPlan();
    }
  }

  private setPlanning(isPlanning: boolean): Promise<void> {
    this.isPlanning = isPlanning;
    return this.host.onPlanMode(isPlanning);
  }

  /** Codex ends its turn with a plan, and leaves it to its client to ask. */
  private offerPlan(): void {
    const { turn, plan } = this.reader;
    const reply = async ([answer]: readonly Answer[]): Promise<void> => {
      if (answer?.kind === 'approve') await this.setPlanning(false);
      const reason = answer?.kind === 'text' ? `They said: ${answer.text}` : 'Don’t carry it out.';
      const verdict =
        answer?.kind === 'approve' ? 'approved the plan. Carry it out.' : `not approved the plan. ${reason}`;
      await this.instruct(`[Lidhop] The user has ${verdict}`);
    };
    this.planRequest = turn === DONE && plan ? { questions: [approvalOf('plan', plan)], reply } : undefined;
  }

  private ask(id: unknown, method: string, params: unknown): void {
    const request = parseServerRequest(method, params, this.edits.get(at(params, 'itemId')));
    if (!request) return this.client.send({ id, error: { code: -32601, message: 'Lidhop does not support this.' } });
    if (request.questions.length === 0) return this.client.send({ id, result: request.resultFor([]) });
    this.open.set(id, {
      questions: request.questions,
      reply: async (answers) => {
        const [answer] = answers;
        const { turnId } = this.reader;
        // A refusal has no place for a reason, so that is added to the turn first.
        if (request.questions[0]?.kind === 'permission' && answer?.kind === 'text' && at(params, 'turnId') === turnId)
          await this.instruct(`[Lidhop] The user has not approved that step. They said: ${answer.text}`).catch(
            logIgnored('give a refusal’s reason'),
          );
        this.open.delete(id);
        this.client.send({ id, result: request.resultFor(answers) });
      },
    });
  }

  /** Another thread has begun a turn. If the user began it, as after /new, the session goes on there. */
  private async meet(threadId: string): Promise<void> {
    const read = await this.client.call('thread/read', { threadId }).catch(logIgnored('read a Codex thread'));
    const thread = at(read, 'thread');
    if (!thread || at(thread, 'ephemeral') === true) return;
    if (textAt(thread, 'parentThreadId') ?? at(thread, 'source', 'subAgent')) {
      this.active.add(threadId);
      return;
    }
    let joined: unknown;
    const join = async (): Promise<boolean> => {
      joined = await this.client.call('thread/resume', { threadId }).catch(logIgnored('join a Codex thread'));
      return listAt(joined, 'thread', 'turns').length > 0;
    };
    if (!(await pollUntil(join, JOIN_MS, 100))) return;
    if (this.reader.turn === 'working') this.active.add(this.id);
    this.id = threadId;
    this.reader = new ThreadReader();
    this.planRequest = undefined;
    this.settings = { model: at(joined, 'model'), reasoning_effort: at(joined, 'reasoningEffort') };
    await this.setPlanning(at(joined, 'collaborationMode', 'mode') === 'plan');
    await this.host.onSession(threadId);
    this.reader.turn = 'working';
    this.host.onChange();
    await this.host.onEvents(this.reader.catchUp(listAt(joined, 'thread', 'turns').at(-1)));
    this.offerPlan();
  }
}
