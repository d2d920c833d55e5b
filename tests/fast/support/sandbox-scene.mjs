// One sandbox on a fake host, driven by the calls that a laptop makes.
import { text } from 'node:stream/consumers';
import { NEW_METER } from '../../../shared/model/cost';
import { HOUR, MINUTE } from '../../../shared/text/quantities';
import { FakeHost, KEY } from './host.mjs';
import { MODEL } from './keeper.mjs';
import { FakeTime } from './time.mjs';

export const ID = 'calm-otter';
export const BASE = 'a'.repeat(40);

export const specWith = (changes) => ({
  id: ID,
  computer: { id: 'c0ffee00', name: 'laptop' },
  repo: '/repo',
  agentHome: '/agent',
  folder: '',
  branch: 'main',
  objectFormat: 'sha1',
  agent: 'claude',
  sessionId: '11111111-1111-4111-8111-111111111111',
  permissions: {},
  agentSettings: {},
  isolation: 'bubblewrap',
  size: 'small',
  network: { mode: 'none', allow: [] },
  deadlineMs: HOUR,
  idleMs: 10 * MINUTE,
  budgetUsd: null,
  usdPerHour: 0,
  prices: { [MODEL]: { input: 1, output: 1 } },
  limits: { bytes: 1e6, files: 1000 },
  setup: null,
  missing: [],
  automatic: false,
  firstPrompt: null,
  ...changes,
});

export const CODEX_KEY = { ...KEY, key: 'dummy-codex-key-for-tests' };
export const KEYS = { key: KEY, otherKeys: { codex: CODEX_KEY } };

export const otherSession = (agent, digit, changes) => ({
  agent,
  sessionId: '22222222-2222-4222-8222-22222222222'.concat(digit),
  agentHome: `/${agent}`,
  folder: '',
  permissions: {},
  agentSettings: {},
  ...changes,
});

/** A filled standby. */
export async function standby(changes) {
  const time = new FakeTime();
  const host = new FakeHost(time.newClock());
  const sandbox = Object.assign(host.sandbox(ID), { makesCheckpoints: true });
  const call = (method, params, options) => time.run(host.connect()(method, { id: ID, ...params }, options));
  const spec = specWith(changes);
  await call('create', { spec });
  await call('prepare', { spec, ...KEYS, variables: {}, meter: NEW_METER, first: { checkpoint: BASE, cut: {} } });
  const state = () => host.stateOf(ID);
  const go = (more) =>
    call('go', { epoch: state().ownership.epoch, checkpoint: null, prompt: 'Do the task.', recovered: false, ...more });
  async function log() {
    let lines = '';
    await call('logs', { after: 0, follow: false }, { output: async (bytes) => void (lines = await text(bytes)) });
    return lines
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
  return { time, host, sandbox, model: host.model, call, state, go, log };
}

/** A sandbox whose agent is at work. */
export async function working(changes) {
  const scene = await standby(changes);
  await scene.go();
  return scene;
}
