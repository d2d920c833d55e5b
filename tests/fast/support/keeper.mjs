// A sandbox's keeper and agents, in memory. They speak the real protocol to the warden, and call its real model proxy.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { request } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { callerFor, dispatchTo } from '../../../electron/wire/calls';
import { Peer } from '../../../electron/wire/peer';
import { LidhopError } from '../../../shared/model/errors';
import { agentsOf, movedSessions } from '../../../shared/model/spec';
import { KEEPER_CALLS, KEEPER_REPORTS, MODEL_SOCKET } from '../../../shared/protocol/keeper-calls';
import { connectTo, pipePair } from './pipe.mjs';

export const MODEL = 'claude-fake';
const NEW_SESSION = '00000000-0000-4000-8000-000000000000';
const lost = () => new LidhopError('sandbox_failed', 'The sandbox ended unexpectedly.');

const MODEL_PATHS = { claude: '/v1/messages', codex: '/responses' };

/** One run of an agent. It asks the model once as a turn starts, and then works until the test says what happens next. */
class FakeAgent {
  isRunning = true;
  /** The instructions and the answers that it has taken. */
  instructions = [];
  answers = [];
  /** While set, it takes no instruction and no answer. */
  refuses = false;
  activity = { state: 'done' };

  constructor(keeper, { session, run, placeholderKey, briefing, showsUi }) {
    Object.assign(this, { keeper, session, run, placeholderKey, briefing, showsUi });
  }

  /** Its latest instruction. */
  get prompt() {
    return this.instructions.at(-1)?.text;
  }

  /** One call to the model. As the real agents do, it gives up when it is refused. Returns the HTTP status. */
  async step() {
    const status = await this.keeper.askModel(this).catch(() => 0);
    if (status !== 200) await this.fail(`The model API answered ${status}.`);
    return status;
  }

  async report(state, more) {
    if (!this.isRunning) return;
    this.activity = { run: this.run, state, detail: null, question: null, hasBackgroundTasks: false, ...more };
    await this.keeper.report('activity', this.activity);
  }

  async finish(summary = 'Done.', more = {}) {
    this.keeper.sandbox.edits++;
    await this.keeper.report('event', { run: this.run, kind: 'text', text: summary });
    await this.report('done', more);
  }

  ask = (question) => this.report('waiting', { question });
  fail = (detail) => this.report('failed', { detail });
  crash = (exitCode = 139) => this.exit({ state: 'failed', detail: 'It crashed.', exitCode, hasCrashed: true });
  end = () => this.exit({ state: this.activity.state === 'working' ? 'interrupted' : this.activity.state });

  async exit(how) {
    if (!this.isRunning) return;
    this.isRunning = false;
    await this.keeper.report('exited', { run: this.run, detail: null, exitCode: 0, hasCrashed: false, ...how });
  }

  take(list, item) {
    if (!this.isRunning || this.refuses) return { isTaken: false };
    list.push(item);
    // On a plan its calls don't go through the warden.
    void this.report('working').then(() => this.keeper.spec.auth === 'login' || this.step());
    return { isTaken: true };
  }

  instruct(instruction) {
    if (this.instructions.some(({ id }) => id === instruction.id)) return { isTaken: true };
    const { state, isBetweenTurns } = this.activity;
    if (state === 'waiting' || (state === 'working' && !isBetweenTurns))
      throw new Error(`The agent was instructed while ${state}.`);
    return this.take(this.instructions, instruction);
  }

  answer(questionId, answer) {
    return this.activity.question?.id === questionId ? this.take(this.answers, answer) : { isTaken: false };
  }
}

/** One start of a sandbox's processes. To the warden it is a `SandboxProcess`. */
class FakeKeeper {
  sizeEnforced = true;
  isFrozen = false;
  #servers = new Map();

  constructor(sandbox, paths, spec, reports) {
    const [outside, inside] = pipePair();
    const peer = new Peer(outside, { dispatch: reports, lost });
    const handle = dispatchTo(KEEPER_CALLS, this.#handlers());
    const dispatch = (method, ...rest) => (sandbox.overrides[method] ?? handle)(method, ...rest);
    const toWarden = callerFor(KEEPER_REPORTS, new Peer(inside, { dispatch, lost }));
    const folder = paths.marker;
    Object.assign(this, { sandbox, peer, keeper: callerFor(KEEPER_CALLS, peer), ended: peer.closed });
    const agents = Object.fromEntries(agentsOf(spec).map((agent) => [agent, { home: folder, program: 'fake' }]));
    this.layout = { repo: folder, home: folder, agents, keeper: folder, link: '', laptop: { folder, samePaths: [] } };
    // A keeper that has been killed tells nobody anything.
    this.report = (method, params) => toWarden(method, params).catch(() => undefined);
  }

  serve = async (name, server) => this.#servers.set(name, server);
  freeze = async () => (this.isFrozen = true);
  thaw = async () => (this.isFrozen = false);

  kill = async () => {
    for (const agent of this.sandbox.runs) if (agent.keeper === this) agent.isRunning = false;
    this.peer.close();
  };

  askModel({ session, placeholderKey } = this.sandbox.agent) {
    const url = `http://sandbox${MODEL_PATHS[movedSessions(this.spec)[session].agent]}`;
    const createConnection = () => connectTo(this.#servers.get(MODEL_SOCKET));
    const options = { method: 'POST', headers: { 'x-api-key': placeholderKey }, createConnection };
    return new Promise((resolve, reject) => {
      const asking = request(url, options, (answer) => text(answer).then(() => resolve(answer.statusCode), reject));
      asking.on('error', reject).end(JSON.stringify({ model: MODEL, messages: [] }));
      void this.ended.then(() => asking.destroy(lost()));
    });
  }

  #handlers() {
    const nothing = () => undefined;
    const agentOf = (run) => this.sandbox.runs.findLast((agent) => agent.keeper === this && agent.run === run);
    return {
      open: ({ spec }) => void Object.assign(this, { spec }),
      describe: ({ spec }) => void Object.assign(this, { spec }),
      forward: ({ forwards }) => forwards.map(() => true),
      tryAgent: nothing,
      receive: (_, { input, write }) => buffer(input).then(() => write('\n')),
      fill: ({ next }) => void Object.assign(this.sandbox, { checkpoint: next.checkpoint, edits: 0 }),
      deepen: nothing,
      setUp: () => ({ ok: true, output: '' }),
      capture: ({ base }) => {
        const { edits, makesCheckpoints } = this.sandbox;
        const id = edits > 0 && makesCheckpoints ? createHash('sha1').update(`${base}${edits}`).digest('hex') : base;
        const paths = Array.from({ length: Math.min(edits, 20) }, (_, place) => `file-${place + 1}.txt`);
        return { id, leftovers: { work: [], ignored: [] }, changedFiles: { count: edits, paths } };
      },
      pack: ({ checkpoint }, { write }) => write(`not a real pack of ${checkpoint}`),
      tryLogin: () => this.sandbox.tryLogin(),
      isBusy: () => false,
      fingerprint: () => 'always the same',
      findPrograms: ({ programs }) => programs.map(() => true),
      rehearse: async (caller) => {
        this.sandbox.rehearsed.push(caller.session);
        await this.askModel(caller);
        return { lastWords: null, skipsApprovals: true, warnings: [] };
      },
      startAgent: (params) => {
        const agent = new FakeAgent(this, params);
        this.sandbox.runs.push(agent);
        if (params.instruction) agent.instruct(params.instruction);
        return { sessionId: movedSessions(this.spec)[params.session].sessionId ?? NEW_SESSION };
      },
      instruct: ({ run, instruction }) => agentOf(run).instruct(instruction),
      answer: ({ run, questionId, answer }) => agentOf(run).answer(questionId, answer),
      showAgentUi: ({ run }) => void (agentOf(run).showsUi = true),
      openShell: nothing,
      shellStatus: () => this.sandbox.shell,
      terminal: (_, { input }) => buffer(input),
      endAgent: ({ run }) => void agentOf(run).end(),
      exec: () => ({ exitCode: 0 }),
    };
  }
}

/** What lasts of a sandbox while its processes come and go. */
export class FakeSandbox {
  /** Every run of its agents so far, and the sessions that it has rehearsed. */
  runs = [];
  rehearsed = [];
  /** The checkpoint that it was last filled with, and how often its agent has changed the files since. */
  checkpoint;
  edits = 0;
  /** Its checkpoints are not real packs, so by default it reports no change, and a real engine has none to fetch. */
  makesCheckpoints = false;
  shell = { isBusy: false, lastLines: '' };
  /** A `Dispatch` for each keeper call that should fail or hang. */
  overrides = {};
  /** How a call on the user's plan goes: null if it works. */
  tryLogin = () => null;

  get agent() {
    return this.runs.at(-1);
  }

  /** The latest run of the session at this place in `movedSessions`. */
  agentOf = (session) => this.runs.findLast((agent) => agent.session === session);

  /** The texts of all the instructions that its agents have taken. */
  get prompts() {
    return this.runs.flatMap(({ instructions }) => instructions.map(({ text }) => text));
  }

  get isRunning() {
    return this.keeper?.peer.isOpen ?? false;
  }

  start = async (paths, spec, reports) => {
    for (const folder of [paths.marker, paths.etc]) await mkdir(folder, { recursive: true });
    this.keeper = new FakeKeeper(this, paths, spec, reports);
    return this.keeper;
  };
}
