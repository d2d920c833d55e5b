import { describe, expect, test } from 'vitest';
import * as claimRules from '../../shared/rules/claim';
import * as wardenRules from '../../shared/rules/ownership';

const RULES = { ...claimRules, ...wardenRules };
const SCHEDULES = 10_000;
const EVENTS = 120;

/** mulberry32 */
function randomFrom(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** One laptop, one warden and a bad link between them. Only `rules` decides anything about ownership. */
function simulate(seed, rules) {
  const random = randomFrom(seed);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const drift = 1 + (random() - 0.5) / 50;
  let time = 0;
  let leaseMs = pick([5000, 180_000]);
  // The claim is on disk, so it outlives a crash. What a dead guard was waiting for is forgotten with its life.
  const laptop = {
    claim: { epoch: 0, fence: 'free' },
    boot: 0,
    bootedAt: -random() * 1e6,
    life: 0,
    isAsleep: false,
    hasMoved: false,
  };
  const warden = { ownership: rules.INITIAL_OWNERSHIP, isStandby: true, isFrozen: false, wallOffset: 0, aliveAt: 0 };
  const [toWarden, toLaptop] = [[], []];
  const seen = new Set();
  const moment = () => ({ boot: String(laptop.boot), ms: (time - laptop.bootedAt) * drift });

  function renew(arms = random() < 0.8) {
    const renewal = { epoch: laptop.claim.epoch, arms, leaseMs: random() < 0.9 ? leaseMs : null };
    laptop.claim = rules.beforeRenewal(laptop.claim, renewal, moment());
    toWarden.push({ renewal, sentAt: moment(), life: laptop.life });
  }
  function stir() {
    const wall = time + warden.wallOffset;
    warden.ownership = rules.afterStall(warden.ownership, wall - warden.aliveAt);
    warden.aliveAt = wall;
  }
  function takeOver(epoch, how) {
    const next = warden.isStandby && rules.go(warden.ownership, epoch);
    if (next) [warden.ownership] = [next, seen.add(how)];
  }
  function deliverToWarden(message) {
    stir();
    if (!message.renewal) return takeOver(message.epoch, 'go');
    const next = rules.renew(
      warden.ownership,
      { ...message.renewal, arms: message.renewal.arms && warden.isStandby },
      time,
    );
    warden.ownership = next ?? warden.ownership;
    toLaptop.push({ ...message, answer: { isAccepted: next !== null, ownership: warden.ownership } });
  }
  function deliverToLaptop({ renewal, sentAt, life, answer }) {
    if (life !== laptop.life) return;
    laptop.claim = rules.afterRenewal(laptop.claim, renewal, sentAt, answer);
    laptop.hasMoved ||= answer.ownership.owner === 'sandbox';
  }
  /** Any message may come next, and one in five stays behind to come again. */
  function take(messages, deliver) {
    const position = Math.floor(random() * messages.length);
    const message = messages[position];
    if (random() < 0.8) messages.splice(position, 1);
    if (message) deliver(message);
  }
  function pass(ms) {
    time += ms;
    if (warden.isFrozen) return;
    warden.aliveAt += ms;
    stir();
    if (rules.hasLeaseRunOut(warden.ownership, time)) takeOver(warden.ownership.epoch, 'lease');
  }
  const awake = (act) => () => laptop.isAsleep || act();
  const running = (act) => () => warden.isFrozen || act();
  const sendGo = () => {
    toWarden.push({ epoch: laptop.claim.epoch });
    laptop.claim = rules.beforeGo(laptop.claim);
  };
  const events = [
    [10, awake(renew)],
    [12, running(() => take(toWarden, deliverToWarden))],
    [12, awake(() => take(toLaptop, deliverToLaptop))],
    [3, () => take(pick([toWarden, toLaptop]), () => undefined)],
    [10, () => pass(random() * leaseMs * pick([0.01, 0.1, 0.3]))],
    [1, () => pass(random() * leaseMs * 4)],
    [1, awake(() => (random() < 0.3 && sendGo(), (laptop.isAsleep = true)))],
    [4, () => (laptop.isAsleep = false)],
    [1, awake(() => (laptop.life++, (leaseMs = pick([5000, 180_000]))))],
    [1, () => Object.assign(laptop, { life: laptop.life + 1, boot: laptop.boot + 1, bootedAt: time })],
    [1, () => (warden.isFrozen = true)],
    [4, () => (warden.isFrozen = false)],
    [1, () => Object.assign(warden, { ownership: rules.afterRestart(warden.ownership), isStandby: false })],
    [4, () => (warden.isStandby = true)],
    [1, () => (warden.wallOffset += (random() - 0.5) * 1e6)],
  ].flatMap(([weight, act]) => Array(weight).fill(act));

  const owners = () =>
    [rules.mayAct(laptop.claim, moment()) && 'laptop', warden.ownership.owner === 'sandbox' && 'sandbox'].filter(
      Boolean,
    );
  for (let event = 0; event < EVENTS; event++) {
    pick(events)();
    if (owners().length > 1) return { fault: `two owners at event ${event} of schedule ${seed}`, seen };
    if (owners().length === 0) seen.add('held');
  }

  // The link is back. Old messages drain, and the guard asks until it has an answer that counts.
  Object.assign(warden, { isFrozen: false });
  for (let round = 0; round < 2; round++) {
    renew(true);
    toWarden.splice(0).forEach(deliverToWarden);
    toLaptop.splice(0).forEach(deliverToLaptop);
  }
  seen.add(`ends with the ${owners()[0]}`);
  const isKnown = laptop.hasMoved === (warden.ownership.owner === 'sandbox');
  return {
    fault: owners().length === 1 && isKnown ? null : `${owners().length} owners at the end of schedule ${seed}`,
    seen,
  };
}

function firstFault(rules) {
  for (let seed = 1; seed <= SCHEDULES; seed++) {
    const { fault } = simulate(seed, rules);
    if (fault) return fault;
  }
  return null;
}

test('through 10,000 schedules there are never two owners, and once the link is back there is one', () => {
  const runs = Array.from({ length: SCHEDULES }, (_, position) => simulate(position + 1, RULES));
  expect(runs.flatMap(({ fault }) => fault ?? [])).toEqual([]);
  for (const outcome of ['go', 'lease', 'held', 'ends with the laptop', 'ends with the sandbox'])
    expect(runs.filter(({ seen }) => seen.has(outcome)).length, outcome).toBeGreaterThan(SCHEDULES / 20);
});

describe('the simulation catches', () => {
  test.each(
    Object.entries({
      'a lease counted from its acknowledgement': {
        afterRenewal: (claim, sent, at, answer) =>
          RULES.afterRenewal(claim, sent, { ...at, ms: at.ms + 20_000 }, answer),
      },
      'a late "go" that still counts': { go: (state) => RULES.go(state, state.epoch) },
      'a late renewal that still arms': {
        renew: (state, renewal, now) =>
          RULES.renew(state, { ...renewal, epoch: Math.max(renewal.epoch, state.epoch) }, now),
      },
      '"go" sent with no fence': { beforeGo: (claim) => ({ ...claim, epoch: claim.epoch + 1 }) },
      'a fence that waits for the first acknowledgement': {
        beforeRenewal: (claim) => ({ ...claim, epoch: claim.epoch + 1 }),
      },
      'an old acknowledgement lifting the fence': {
        afterRenewal: (claim, sent, at, answer) => ({
          ...RULES.afterRenewal({ ...claim, epoch: sent.epoch + 1 }, sent, at, answer),
          epoch: claim.epoch,
        }),
      },
      'a lease that outlives a reboot': {
        mayAct: (claim, now) => RULES.mayAct(claim, { ...now, boot: claim.fence.boot }),
      },
    }),
  )('%s', (_name, planted) => expect(firstFault({ ...RULES, ...planted })).toMatch(/^two owners/));

  test('a fence that is never lifted', () => {
    expect(firstFault({ ...RULES, afterRenewal: (claim) => claim })).toMatch(/owners at the end/);
  });
});

test('a warden that was frozen or restarted starts nothing without a new epoch', () => {
  const armed = RULES.renew(RULES.INITIAL_OWNERSHIP, { epoch: 0, arms: true, leaseMs: 60_000 }, 0);
  expect(RULES.hasLeaseRunOut(RULES.afterStall(armed, 20_000), 60_000)).toBe(true);
  for (const state of [RULES.afterStall(armed, 61_000), RULES.afterRestart(armed)])
    expect([RULES.hasLeaseRunOut(state, 1e9), RULES.go(state, armed.epoch)]).toEqual([false, null]);
});
