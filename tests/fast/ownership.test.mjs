import { createHash } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { Lease } from '../../electron/guard/lease';
import { StandbyCalls } from '../../electron/guard/standby-calls';
import { StandbySessions } from '../../electron/guard/standby-sessions';
import * as claimRules from '../../shared/rules/claim';
import * as wardenRules from '../../shared/rules/ownership';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { SESSIONS_IN_CHECKPOINT, Simulation } from './support/simulation.mjs';
import { FakeTime } from './support/time.mjs';

// The rules run as they are, until a test plants a fault in one.
vi.mock('../../shared/rules/claim', { spy: true });
vi.mock('../../shared/rules/ownership', { spy: true });

// The repo never changes, so it is planned once for each session, and is neither watched nor packed.
vi.mock('../../electron/guard/open-standby', async (importOriginal) => {
  const original = await importOriginal();
  const plans = new Map();
  const planStandby = async (engine, session, ...others) => {
    if (!plans.has(session.id)) plans.set(session.id, await original.planStandby(engine, session, ...others));
    return { ...plans.get(session.id) };
  };
  return { ...original, planStandby };
});
vi.mock('../../electron/guard/repo-watch', () => ({ RepoWatch: { start: async (contents) => contents } }));
vi.mock('../../electron/guard/standby-sync', () => ({
  StandbySync: class {
    leftBehind = [];
    constructor({ sessions }, target) {
      this.target = target;
      this.setSessions(sessions);
    }
    setSessions(sessions) {
      const ids = sessions.map(({ place }) => place.id);
      this.checkpoint = createHash('sha1').update(ids.join()).digest('hex');
      SESSIONS_IN_CHECKPOINT.set(this.checkpoint, ids);
      this.isBehind = true;
    }
    async send() {
      await this.target.calls.refresh({ checkpoint: this.checkpoint, cut: {} }, []);
      this.isBehind = false;
    }
    lastDelta = () => [];
    setupKey = (script) => script;
    setWorking() {}
    startSendingHistory() {}
    close() {}
  },
}));

/** For a longer search: `VITEST_SCHEDULES=1000 npm run test:fast -- ownership`. A schedule takes about half a second. */
const SCHEDULES = Number(process.env.VITEST_SCHEDULES ?? 16);
const EVENTS = 36;
/** A takeover ends the contest, so only a few more events follow it. */
const EVENTS_AFTER_TAKEOVER = 5;

/** How often each event is picked. */
const WEIGHTS = {
  'a moment passes': 10,
  'a renewal is due': 4,
  'much of a lease passes': 4,
  'a whole lease passes': 1,
  'calls are delayed': 3,
  'changes of sessions are delayed': 1,
  'answers are delayed': 2,
  'answers to renewals are delayed': 2,
  'the link is good again': 6,
  'the connection drops': 4,
  'the link is cut': 1,
  'a delayed call arrives': 8,
  'a delayed answer arrives': 8,
  'an old call is repeated': 5,
  'the agent goes idle': 3,
  'the agent works': 4,
  'the other agent goes idle': 3,
  'the other agent works': 5,
  'the lid closes': 1,
  'the laptop sleeps': 1,
  'the laptop wakes': 5,
  'the guard crashes': 2,
  'the laptop reboots': 1,
  'the laptop’s date is set': 1,
  'the warden freezes': 1,
  'the warden thaws': 4,
  'the warden freezes for long': 1,
  'the host restarts': 1,
  'the host’s date is set': 1,
  'the next takeover will fail': 1,
};
const WEIGHTED_EVENTS = Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name));

async function newLaptop() {
  const time = new FakeTime();
  const laptop = await FakeLaptop.create(time, new FakeLink(new FakeHost(time.newClock())));
  await laptop.agent.open(laptop.repo);
  await laptop.agent.open(laptop.repo);
  await laptop.turnAutoOn();
  // In a simulation a session is never ended, so that only the fence can stop it.
  laptop.agent.close = () => undefined;
  return laptop;
}

/** Rejects if there are ever two owners, or none at the end. Returns the situations that came about. */
async function simulate(laptop, seed, play) {
  const simulation = new Simulation(laptop, seed);
  try {
    await simulation.start();
    await play(simulation);
    await simulation.recover();
    return simulation.outcomes;
  } finally {
    await simulation.stop();
  }
}

async function playEvents(simulation, events) {
  for (const event of events) await simulation.apply(event);
}

async function playRandomEvents(simulation) {
  if (simulation.seed % 4 < 2) await playEvents(simulation, ['the other agent works', 'a renewal is due']);
  for (let left = EVENTS; left > 0; left--) {
    await simulation.apply(simulation.pick(WEIGHTED_EVENTS));
    if (simulation.sandboxOwns) left = Math.min(left, EVENTS_AFTER_TAKEOVER);
  }
  // A wrong claim shows only when the sandbox takes over, so half of the schedules end by giving it every chance to.
  if (simulation.seed % 2 === 0) {
    const silence = simulation.pick(['the laptop sleeps', 'the link is cut']);
    const lateMessages = ['every delayed answer arrives', 'every delayed call arrives'];
    await playEvents(simulation, ['the warden thaws', ...lateMessages, silence, 'a whole lease passes']);
  }
  // A quarter end with the lid closing just as a session has started or stopped.
  if (simulation.seed % 4 === 1) {
    const calm = [
      'the warden thaws',
      'the link is good again',
      'the laptop wakes',
      'the agent works',
      'a renewal is due',
    ];
    const change = simulation.pick(['the other agent works', 'the other agent goes idle', 'the agent goes idle']);
    await playEvents(simulation, [...calm, change, 'the lid closes']);
  }
}

test(
  `through ${SCHEDULES} schedules there are never two owners, and once the link is back there is one`,
  async () => {
    const laptop = await newLaptop();
    const counts = {};
    for (let seed = 1; seed <= SCHEDULES; seed++)
      for (const outcome of await simulate(laptop, seed, playRandomEvents))
        counts[outcome] = (counts[outcome] ?? 0) + 1;
    const outcomes = [
      'a takeover by "go"',
      'a takeover by silence',
      'a held agent',
      'one session moves',
      'both sessions move',
      'the laptop wins',
      'the sandbox wins',
    ];
    expect(outcomes.filter((outcome) => !counts[outcome])).toEqual([]);
  },
  SCHEDULES * 10_000,
);

const realRules = {
  ...(await vi.importActual('../../shared/rules/claim')),
  ...(await vi.importActual('../../shared/rules/ownership')),
};

/** Each fault comes with events that bring it out, since a search for those would take too long. */
const PLANTED_FAULTS = {
  'a lease counted from its acknowledgement': {
    rules: {
      afterRenewal: (claim, sent, at, answer) =>
        realRules.afterRenewal(claim, sent, { ...at, ms: at.ms + 3000 }, answer),
    },
    events: ['a renewal is due', 'the laptop sleeps', 'a whole lease passes'],
  },
  '"go" sent with no fence': {
    rules: { beforeGo: (claim) => ({ ...claim, epoch: claim.epoch + 1 }) },
    events: ['the lid closes'],
  },
  'a late "go" that still counts': {
    rules: { go: (state) => realRules.go(state, state.epoch) },
    events: [
      'calls are delayed',
      'the lid closes',
      'the link is good again',
      'the laptop wakes',
      'answers are delayed',
      'every delayed call arrives',
    ],
  },
  'a late renewal that still arms': {
    rules: {
      renew: (state, renewal, now) =>
        realRules.renew(state, { ...renewal, epoch: Math.max(renewal.epoch, state.epoch) }, now),
    },
    events: [
      'calls are delayed',
      'much of a lease passes',
      'the link is good again',
      'the connection drops',
      'the agent goes idle',
      'a renewal is due',
      'every delayed call arrives',
      'a whole lease passes',
    ],
  },
  'a fence that waits for the first acknowledgement': {
    rules: { beforeRenewal: (claim) => ({ ...claim, epoch: claim.epoch + 1 }) },
    events: [
      'the agent goes idle',
      'much of a lease passes',
      'answers to renewals are delayed',
      'the agent works',
      'much of a lease passes',
      'the link is cut',
      'a whole lease passes',
    ],
  },
  'an old acknowledgement lifting the fence': {
    rules: {
      afterRenewal: (claim, sent, at, answer) => ({
        ...realRules.afterRenewal({ ...claim, epoch: sent.epoch + 1 }, sent, at, answer),
        epoch: claim.epoch,
      }),
    },
    events: [
      'answers are delayed',
      'a renewal is due',
      'calls are delayed',
      'the lid closes',
      'every delayed answer arrives',
      'every delayed call arrives',
    ],
  },
  'a lease that outlives a reboot': {
    rules: { mayAct: (claim, now) => realRules.mayAct(claim, { ...now, boot: claim.fence.boot }) },
    events: ['the link is cut', 'the laptop reboots', 'a whole lease passes'],
  },
  'a fence that is never lifted': {
    rules: { afterRenewal: (claim) => claim },
    events: ['much of a lease passes', 'much of a lease passes', 'much of a lease passes'],
    fault: /^no owner/,
  },
};

test('the simulation catches each broken rule, on a schedule that the real rules get through', async () => {
  const laptop = await newLaptop();
  for (const [name, { rules, events, fault = /^two owners/ }] of Object.entries(PLANTED_FAULTS)) {
    const play = (simulation) => playEvents(simulation, events);
    await simulate(laptop, 1, play);
    for (const [rule, broken] of Object.entries(rules))
      vi.mocked(claimRules[rule] ?? wardenRules[rule]).mockImplementation(broken);
    expect(await simulate(laptop, 1, play).catch((error) => error.message), name).toEqual(expect.stringMatching(fault));
    for (const rule of Object.keys(rules)) vi.mocked(claimRules[rule] ?? wardenRules[rule]).mockReset();
  }
});

const SILENCE = ['the link is cut', 'a whole lease passes'];
const ANSWERED = ['a renewal is due', 'a moment passes'];

/** Faults in the order in which a standby's sessions are changed. `plant` returns a spy. */
const PLANTED_DISORDERS = {
  'a session that is given to the warden before it is fenced': {
    plant: () => vi.spyOn(Lease.prototype, 'setSessions').mockImplementation(() => undefined),
    events: ['the other agent works', ...ANSWERED, ...SILENCE],
    fault: /^two owners/,
  },
  'a late call that brings back a session': {
    plant: () => vi.spyOn(StandbyCalls.prototype, 'inOrder').mockImplementation((send) => send(undefined)),
    events: [
      'the other agent works',
      ...ANSWERED,
      'the other agent goes idle',
      ...ANSWERED,
      'the largest set of sessions is sent again',
      ...SILENCE,
    ],
    fault: /^(?:two owners|a session without its files)/,
  },
  'a first session that changes while the standby is armed': {
    plant: () => vi.spyOn(StandbySessions.prototype, 'disarm').mockResolvedValue(undefined),
    events: [
      'the other agent works',
      ...ANSWERED,
      'checkpoints are delayed',
      'the agent goes idle',
      ...ANSWERED,
      ...SILENCE,
    ],
    fault: /^a session without its files/,
  },
};

test('the simulation catches sessions that are changed in the wrong order', async () => {
  const laptop = await newLaptop();
  for (const [name, { plant, events, fault }] of Object.entries(PLANTED_DISORDERS)) {
    const play = (simulation) => playEvents(simulation, events);
    await simulate(laptop, 1, play);
    const spy = plant();
    await expect(simulate(laptop, 1, play), name).rejects.toThrow(fault);
    spy.mockRestore();
  }
});

test('a warden that was frozen or restarted starts nothing without a new epoch', () => {
  const { INITIAL_OWNERSHIP, afterRestart, afterStall, go, hasLeaseRunOut, renew } = realRules;
  const armed = renew(INITIAL_OWNERSHIP, { epoch: 0, arms: true, leaseMs: 60_000 }, 0);
  expect(hasLeaseRunOut(afterStall(armed, 20_000), 60_000)).toBe(true);
  for (const state of [afterStall(armed, 61_000), afterRestart(armed)])
    expect([hasLeaseRunOut(state, 1e9), go(state, armed.epoch)]).toEqual([false, null]);
});
