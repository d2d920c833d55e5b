// One real session, moved in mid-task and brought home by the same code as any other.
import { join } from 'node:path';
import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { Check } from '../../../shared/protocol/calls';
import { formatDuration, MINUTE, SECOND } from '../../../shared/text/quantities';
import { describeSpent } from '../../../shared/view/payment-text';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { SessionPlace } from '../../agents/session-place';
import type { SandboxHandle } from '../../hosts';
import { noop, pollUntil } from '../../system/async';
import { exists, readText } from '../../system/files';
import { run } from '../../system/run';
import { fenceCommands } from '../auto/fence-script';
import type { Engine } from '../engine';
import { runHandoff } from '../handoff/run';
import type { ProgressReporter } from '../handoff/send-pack';
import { recordsOf } from '../ownership/settle';
import { bringBack } from '../return/bring-back';
import { removeSandbox } from '../sandboxes/control';
import { findSandbox, handleOf } from '../sandboxes/find';
import { waitForAgent } from '../sandboxes/watch';
import { failure } from './doctor';
import {
  fillScratchRepo,
  newScratchFolder,
  NOTE_FILE,
  PAUSE_COMMAND,
  PAUSE_MARK,
  randomWord,
  removeScratchRepo,
} from './scratch-repo';

export const TRIP_LIMITS = { budget: 0.5, deadline: 5 * MINUTE };
const START_MS = 2 * MINUTE;
const POLL_MS = 200;
const RESULT_FILE = 'result.txt';
/** It names neither word, so the result shows that both the conversation and the uncommitted file have arrived. */
const TASK = `Write two lines into ${RESULT_FILE}: the code word that I gave you, and the text of ${NOTE_FILE}. Do nothing else.`;

const fault = (message: string, hint = 'Please file a bug with this report.'): LidhopError =>
  new LidhopError('checks_failed', message, hint);

export class RoundTrip {
  private readonly checks: Check[] = [];
  private readonly codeWord = randomWord('word');
  private readonly note = randomWord('note');
  private readonly cleaningUp = new AbortController();
  private localAgent: Promise<string> = Promise.resolve('');
  private root = '';
  private sessionId = '';
  private sandboxId = '';

  constructor(
    private readonly engine: Engine,
    private readonly host: string,
    private readonly agent: AgentName,
    private readonly isCheap: boolean,
    private readonly reporter: ProgressReporter,
  ) {}

  /** Stops at the first step that fails. */
  async run(): Promise<Check[]> {
    this.root = await newScratchFolder();
    const steps: Record<string, () => Promise<string | Check>> = {
      start: () => this.start(),
      handoff: () => this.handOff(),
      hooks: () => this.tryHooks(),
      sandbox: () => this.wait(),
      return: () => this.bringHome(),
    };
    for (const [name, step] of Object.entries(steps))
      if (!(await this.check(name, () => this.unlessCancelled(step)))) break;
    await this.check('clean-up', () => this.cleanUp());
    return this.checks;
  }

  private async check(name: string, step: () => Promise<string | Check>): Promise<boolean> {
    const outcome = await step().catch((error: unknown) => failure(name, error));
    const check: Check = typeof outcome === 'string' ? { name, status: 'ok', detail: outcome } : outcome;
    this.checks.push(check);
    return check.status !== 'fail';
  }

  private async unlessCancelled<T>(step: () => Promise<T>): Promise<T> {
    this.reporter.signal?.throwIfAborted();
    return step();
  }

  /** Whether `work` ended, or `isReady` came true, in time. Throws if the user cancels. */
  private async waitFor(
    work: Promise<unknown>,
    milliseconds: number,
    isReady?: () => Promise<boolean>,
  ): Promise<boolean> {
    const { signal } = this.reporter;
    let hasEnded = false;
    void work.catch(noop).then(() => {
      hasEnded = true;
    });
    const isOver = await pollUntil(() => hasEnded || signal?.aborted || (isReady?.() ?? false), milliseconds, POLL_MS);
    signal?.throwIfAborted();
    return isOver;
  }

  private get place(): SessionPlace {
    return { home: AGENT_DEFINITIONS[this.agent].home(), id: this.sessionId, cwd: this.root, repo: this.root };
  }

  private get sandbox(): Promise<SandboxHandle> {
    return findSandbox(this.engine, { id: this.sandboxId, cwd: this.root });
  }

  /** Resolves with the agent's output, once it has exited. */
  private async runLocalAgent(prompt: string, turn: { command: string } | { resumes: string }): Promise<string> {
    const args = AGENT_DEFINITIONS[this.agent].trialArguments({ ...turn, prompt, isCheap: this.isCheap });
    const { stdout, stderr } = await run(this.agent, args, {
      cwd: this.root,
      env: { ...process.env, ELECTRON_RUN_AS_NODE: undefined },
      timeoutMs: TRIP_LIMITS.deadline,
      // A handoff resets the terminal of the agent that it ends.
      isDetached: true,
      signal: this.cleaningUp.signal,
    });
    return `${stderr}\n${stdout.toString()}`.trim();
  }

  private async start(): Promise<string> {
    const { agent, root, reporter } = this;
    const title = AGENT_TITLES[agent];
    reporter.progress(`Starting ${title} in a scratch repo`);
    await fillScratchRepo(root, this.note);
    const prompt = `This is a test of moving a session. The code word is ${this.codeWord}. Run \`${PAUSE_COMMAND}\`, and wait for it.`;
    this.localAgent = this.runLocalAgent(prompt, { command: PAUSE_COMMAND });
    const isPaused = (): Promise<boolean> => exists(join(root, PAUSE_MARK));
    const hint = `Check that \`${agent}\` works by itself, and is signed in. If your account lacks the small model, run \`lidhop doctor --full --usual-model\`.`;
    if (!(await this.waitFor(this.localAgent, START_MS, isPaused)))
      throw fault(`${title} ran no command in 2 minutes.`, hint);
    if (!(await isPaused()))
      throw fault(
        `${title} ended without running a command: ${(await this.localAgent).split('\n').at(-1) ?? ''}`,
        hint,
      );
    this.sessionId = (await this.findLiveSession()) ?? '';
    if (!this.sessionId) throw fault(`${title} is at work, and Lidhop can’t find its session.`);
    await AGENT_DEFINITIONS[agent].waitUntilRecorded(this.place, this.codeWord, 10 * SECOND);
    return `${title} is in mid-task here, and Lidhop found it`;
  }

  private async findLiveSession(): Promise<string | undefined> {
    return (await AGENT_DEFINITIONS[this.agent].liveSessions()).find(({ cwd }) => cwd === this.root)?.id;
  }

  private async handOff(): Promise<string> {
    const { engine, agent, host } = this;
    const began = engine.clock.now();
    const request = { cwd: this.root, agent, session: this.sessionId, host, prompt: TASK, terms: TRIP_LIMITS };
    // A rule of the user's that can't come along does not matter for this task.
    const watcher = { ...this.reporter, confirmRules: () => Promise.resolve() };
    this.sandboxId = (await runHandoff(engine, request, { watcher, confirm: noop })).id;
    const tookMs = engine.clock.now() - began;
    if (!(await this.waitFor(this.localAgent, 10 * SECOND))) throw fault('The agent here was not ended.');
    return `the agent here has ended, and the sandbox had the session after ${formatDuration(tookMs)}`;
  }

  private async tryHooks(): Promise<string | Check> {
    const { engine, agent, place } = this;
    const name = 'hooks';
    const gap = await AGENT_DEFINITIONS[agent].fenceGap(place, fenceCommands(engine.home, agent));
    if (gap)
      return { name, status: 'warn', detail: `not tried. ${gap}`, fix: 'Run `lidhop auto on` in one of your repos.' };
    this.reporter.progress('Trying a prompt here, which the hooks should refuse');
    const output = await this.runLocalAgent('Answer with one word: hello.', { resumes: place.id });
    if (/\bblocked\b/i.test(output)) return 'the agent here refused a prompt while the sandbox had its session';
    throw fault('The hooks did not refuse a prompt here while the sandbox had the session.');
  }

  private async wait(): Promise<string> {
    const { engine, reporter } = this;
    reporter.progress('Waiting for the agent in the sandbox');
    const waiting = waitForAgent(engine, await this.sandbox, reporter.progress);
    if (!(await this.waitFor(waiting, TRIP_LIMITS.deadline + MINUTE))) throw fault(`${this.host} does not answer.`);
    const view = await waiting;
    if (view.agentState === 'done') return `the agent finished there, for ${describeSpent(view)}`;
    const why = view.agentState === 'failed' ? view.detail : view.stopReason;
    throw fault(
      `The agent is ${view.agentState}${why ? `: ${why}` : '.'}`,
      'Run `lidhop doctor` to check the key and the host.',
    );
  }

  private async bringHome(): Promise<string> {
    const { root, reporter } = this;
    const request = { id: this.sandboxId, cwd: root, strategy: 'plain', confirm: () => Promise.resolve() } as const;
    const { sessions } = await bringBack(this.engine, { ...request, progress: reporter.progress });
    const result = await readText(join(root, RESULT_FILE));
    if (result === undefined) throw fault('The file that the agent was asked for did not come home.');
    if (!result.includes(this.codeWord)) throw fault('The agent in the sandbox did not know the conversation.');
    if (!result.includes(this.note)) throw fault('The agent in the sandbox did not see the uncommitted change.');
    const place = { ...this.place, id: sessions[0]?.sessionId ?? this.sessionId };
    const files = await AGENT_DEFINITIONS[this.agent].conversationFiles(place);
    const texts = await Promise.all(files.map((file) => readText(file)));
    if (!texts.some((text) => text?.includes(RESULT_FILE))) throw fault('The conversation did not come home.');
    return 'the agent had the conversation and the uncommitted change, and its work and conversation are home';
  }

  private async cleanUp(): Promise<string> {
    const { engine, root } = this;
    try {
      const id = await this.findLiveSession();
      if (id) await AGENT_DEFINITIONS[this.agent].end({ ...this.place, id });
      for (const record of await recordsOf(engine, root))
        await removeSandbox(engine, await handleOf(engine, record), true);
    } finally {
      // This ends an agent that had no session yet.
      this.cleaningUp.abort();
      await removeScratchRepo(engine.home, root);
    }
    return 'the sandbox and the scratch repo are removed';
  }
}
