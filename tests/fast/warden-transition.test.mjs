import { expect, test } from 'vitest';
import { newWardenState, wardenStateSchema } from '../../shared/model/warden-state';
import { initialStatus } from '../../shared/rules/warden/status';
import { transition } from '../../shared/rules/warden/transition';
import { KEY } from './support/host.mjs';
import { BASE, specWith, standby } from './support/sandbox-scene.mjs';

const AT = { now: 5000, monotonic: 100, random: 0 };

function frozen(value) {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

const after = (status, ...events) =>
  events.reduce((before, event) => frozen(transition(before, event, AT).status), status);

const spec = specWith({ automatic: true });
const STOPPED = frozen(initialStatus(newWardenState(spec, 0), 0));
const EMPTY = after(STOPPED, { type: 'standbyReady', keys: { claude: KEY } });
const STANDBY = after(EMPTY, { type: 'checkpointApplied', checkpoint: BASE, cut: {} });
const RUNNING = after(
  STANDBY,
  { type: 'tookOver', epoch: 0, cause: 'sleep' },
  { type: 'agentStarting', session: 0, hasInstruction: true, outOfMemoryKills: 0 },
  { type: 'agentStarted', session: 0, sessionId: spec.sessionId },
);
const renewal = (epoch) => ({
  type: 'leaseRenewed',
  renewal: { epoch, arms: true, leaseMs: 1 },
  isKeeperRunning: true,
});
const exit = (run) => ({
  type: 'agentExited',
  session: 0,
  exit: { run, state: 'done', detail: null, hasCrashed: false },
});

test('a transition changes nothing in place, and its state can be stored', () => {
  const { status, log } = transition(RUNNING, { type: 'paused' }, { ...AT, now: 6000 });
  expect(wardenStateSchema.parse(status.state)).toMatchObject({ state: 'paused', pausedAt: 6000, updatedAt: 6000 });
  expect([RUNNING.state.state, log]).toEqual(['running', [{ kind: 'notice', text: 'Paused.' }]]);
  expect(JSON.stringify(status.state)).not.toContain(KEY.key);
});

test.each([
  ['a takeover by a stopped sandbox', STOPPED, { type: 'tookOver', epoch: 0, cause: 'command' }],
  ['a takeover in a used epoch', after(STANDBY, renewal(0)), { type: 'tookOver', epoch: 0, cause: 'sleep' }],
  ['a second takeover', RUNNING, { type: 'tookOver', epoch: 9, cause: 'silence' }],
  ['a renewal after a takeover', RUNNING, renewal(9)],
  ['preparing a sandbox that holds a session', RUNNING, { type: 'prepared', spec, meter: RUNNING.state.meter }],
  ['settling after a takeover', RUNNING, { type: 'ownershipSettled' }],
  ['releasing a session that it doesn’t have', STANDBY, { type: 'sessionReleased', computer: spec.computer }],
  ['pausing a standby', STANDBY, { type: 'paused' }],
  ['the exit of an earlier run', RUNNING, exit(0)],
])('%s leaves the state as it is', (_, status, event) => {
  expect(transition(status, event, AT).status.state).toBe(status.state);
});

test('only a standby that has files is armed', () => {
  const isArmed = (status) => after(status, renewal(0)).state.ownership.armed !== undefined;
  expect([STOPPED, EMPTY, STANDBY].map(isArmed)).toEqual([false, false, true]);
});

test('a session id that the agent can’t have made fails the handoff', async () => {
  const { sandbox, state, go } = await standby({ sessionId: null });
  sandbox.overrides.startAgent = async () => ({ sessionId: 'settings' });
  await expect(go()).rejects.toMatchObject({ code: 'protocol' });
  expect(state()).toMatchObject({ spec: { sessionId: null }, ownership: { owner: 'laptop' } });
});
