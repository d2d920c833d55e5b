// A sandbox's keeper and agent, in memory. They speak the real protocol to the warden, and call its real model proxy.
import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { request } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { callerFor, dispatchTo } from '../../../electron/wire/calls';
import { Peer } from '../../../electron/wire/peer';
import { LidhopError } from '../../../shared/model/errors';
import { KEEPER_CALLS, KEEPER_REPORTS, MODEL_SOCKET } from '../../../shared/protocol/keeper-calls';
import { connectTo, pipePair } from './pipe.mjs';

export const MODEL = 'claude-fake';
const NEW_SESSION = '00000000-0000-4000-8000-000000000000';
const lost = () => new LidhopError('sandbox_failed', 'The sandbox ended unexpectedly.');

/** One run of the agent. It asks the model once as it starts, and then works until the test says what happens next. */
class FakeAgent {
  isRunning = true;

  constructor(keeper, { run, prompt, briefing = null }, isInteractive) {
    Object.assign(this, { keeper, run, prompt, briefing, isInteractive, typed: [] });
  }

  /** One call to the model. As the real agents do, it gives up when it is refused. Returns the HTTP status. */
  async step() {
    const status = await this.keeper.askModel().catch(() => 0);
    if (status !== 200) await this.fail(`The model API answered ${status}.`);
    return status;
  }

  async finish(summary = 'Done.') {
    this.keeper.sandbox.edits++;
    await this.keeper.report('event', { kind: 'text', text: summary });
    if (this.isInteractive) await this.keeper.report('activity', { run: this.run, activity: 'idle' });
    else await this.exit({ state: 'done' });
  }

  fail = (detail) => this.exit({ state: 'failed', detail, exitCode: 1 });
  crash = (exitCode = 139) => this.exit({ state: 'failed', detail: 'It crashed.', exitCode, hasCrashed: true });

  async exit(how) {
    if (!this.isRunning) return;
    this.isRunning = false;
    await this.keeper.report('exited', { run: this.run, detail: null, exitCode: 0, hasCrashed: false, ...how });
  }
}

/** One start of a sandbox's processes. To the warden it is a `SandboxProcess`. */
class FakeKeeper {
  sizeEnforced = true;
  isFrozen = false;
  #servers = new Map();

  constructor(sandbox, paths, reports) {
    const [outside, inside] = pipePair();
    const peer = new Peer(outside, { dispatch: reports, lost });
    const handle = dispatchTo(KEEPER_CALLS, this.#handlers());
    const dispatch = (method, ...rest) => (sandbox.overrides[method] ?? handle)(method, ...rest);
    const toWarden = callerFor(KEEPER_REPORTS, new Peer(inside, { dispatch, lost }));
    const folder = paths.marker;
    Object.assign(this, { sandbox, peer, keeper: callerFor(KEEPER_CALLS, peer), ended: peer.closed });
    this.layout = { repo: folder, home: folder, agentHome: folder, keeper: folder, link: '', agentProgram: 'fake' };
    // A keeper that has been killed tells nobody anything.
    this.report = (method, params) => toWarden(method, params).catch(() => undefined);
  }

  serve = async (name, server) => this.#servers.set(name, server);
  freeze = async () => (this.isFrozen = true);
  thaw = async () => (this.isFrozen = false);

  kill = async () => {
    if (this.agent) this.agent.isRunning = false;
    this.peer.close();
  };

  askModel() {
    const createConnection = () => connectTo(this.#servers.get(MODEL_SOCKET));
    const options = { method: 'POST', headers: { 'x-api-key': this.placeholderKey }, createConnection };
    return new Promise((resolve, reject) => {
      const asking = request('http://sandbox/v1/messages', options, (answer) =>
        text(answer).then(() => resolve(answer.statusCode), reject),
      );
      asking.on('error', reject).end(JSON.stringify({ model: MODEL, messages: [] }));
      void this.ended.then(() => asking.destroy(lost()));
    });
  }

  #start(params, isInteractive) {
    this.agent = new FakeAgent(this, params, isInteractive);
    this.sandbox.runs.push(this.agent);
    if (params.prompt) void this.agent.step();
  }

  #handlers() {
    const nothing = () => undefined;
    return {
      open: ({ spec, placeholderKey }) => void Object.assign(this, { spec, placeholderKey }),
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
        return { id, leftovers: { work: [], ignored: [] } };
      },
      pack: ({ checkpoint }, { write }) => write(`not a real pack of ${checkpoint}`),
      isBusy: () => false,
      fingerprint: () => 'always the same',
      rehearse: () => this.askModel().then(() => ({ lastWords: null, skipsApprovals: true, warnings: [] })),
      startAgent: (params) => {
        this.#start(params, false);
        return { sessionId: this.spec.sessionId ?? NEW_SESSION };
      },
      startInteractive: (params) => this.#start(params, true),
      typePrompt: ({ prompt }) => void this.agent.typed.push(prompt),
      openShell: nothing,
      endAgent: () => void this.agent?.exit({ state: 'interrupted' }),
      exec: () => ({ exitCode: 0 }),
    };
  }
}

/** What lasts of a sandbox while its processes come and go. */
export class FakeSandbox {
  /** Every run of its agent so far. */
  runs = [];
  /** The checkpoint that it was last filled with, and how often its agent has changed the files since. */
  checkpoint;
  edits = 0;
  /** Its checkpoints are not real packs, so by default it reports no change, and a real engine has none to fetch. */
  makesCheckpoints = false;
  /** A `Dispatch` for each keeper call that should fail or hang. */
  overrides = {};

  get agent() {
    return this.runs.at(-1);
  }

  get isRunning() {
    return this.keeper?.peer.isOpen ?? false;
  }

  start = async (paths, _spec, reports) => {
    for (const folder of [paths.marker, paths.etc]) await mkdir(folder, { recursive: true });
    this.keeper = new FakeKeeper(this, paths, reports);
    return this.keeper;
  };
}
