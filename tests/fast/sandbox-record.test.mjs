import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { whereWorkIs } from '../../electron/engine/sandboxes/view';
import { markMoved } from '../../electron/store/fence';
import { readRecord, recordEvent } from '../../electron/store/records';
import { newWardenState } from '../../shared/model/warden-state';
import { transition } from '../../shared/rules/sandbox-record';

const ID = 'calm-otter';
const [BASE, WORK] = ['a'.repeat(40), 'b'.repeat(40)];
const REPO = { root: '/home/me/shop', inode: '1@1', store: 'shop.sha1.git', format: 'sha1' };
const RESULT = { checkpoint: WORK, at: 5, sessionId: 'session' };
const TARGET = { repo: REPO, base: BASE };
const PHASES = ['none', 'standby', 'preparing', 'going', 'away', 'fetched', 'home'];

const recordIn = (phase) =>
  phase === 'none' ? undefined : { id: ID, host: 'server', repo: REPO, phase, base: BASE, variables: [], result: null };
const chosen = (phase) => ({ type: 'chosen', sandbox: { id: ID, host: 'server', repo: REPO, variables: [], phase } });

function discovered({ computer = 'this', automatic = false, owner = 'laptop', returnedTo = null } = {}) {
  const state = newWardenState({ id: ID, computer: { id: computer }, automatic }, 0, { epoch: 1, owner });
  state.returnedTo = returnedTo && { id: returnedTo };
  return { type: 'discovered', host: 'server', repo: computer === 'this' ? REPO : null, state, thisComputerId: 'this' };
}

function phaseAfter(phase, event) {
  try {
    return transition(recordIn(phase), event).phase;
  } catch (error) {
    if (error.code !== 'wrong_state') throw error;
    return undefined;
  }
}

const UNCHANGED = Object.fromEntries(PHASES.slice(1).map((phase) => [phase, phase]));

// Each row lists every phase that allows the event, with the phase that follows. All others must refuse it.
test.each([
  [chosen('preparing'), { none: 'preparing', standby: 'preparing', home: 'preparing' }],
  [chosen('standby'), { none: 'standby', standby: 'standby', home: 'standby' }],
  [discovered(), { ...UNCHANGED, none: 'going' }],
  [{ type: 'sending go', base: BASE }, { preparing: 'going' }],
  [{ type: 'go confirmed' }, { going: 'away' }],
  [{ type: 'took over', base: BASE }, { standby: 'away' }],
  [{ type: 'recovering', host: 'spare' }, { away: 'away' }],
  [
    { type: 'fetched', target: TARGET, result: RESULT },
    { away: 'fetched', fetched: 'fetched', home: 'fetched' },
  ],
  [
    { type: 'applied', target: TARGET },
    { fetched: 'home', home: 'home' },
  ],
  [{ type: 'return undone' }, { fetched: 'fetched', home: 'fetched' }],
  [{ type: 'return redone' }, { fetched: 'home', home: 'home' }],
  [{ type: 'repo moved', root: '/home/me/store' }, UNCHANGED],
])('$type is allowed only in its phases', (event, expected) => {
  expect(Object.fromEntries(PHASES.map((phase) => [phase, phaseAfter(phase, event)]))).toEqual(expected);
});

test.each([
  ['another computer’s', { computer: 'other' }, 'away'],
  ['another computer’s, even if it was returned here', { computer: 'other', returnedTo: 'this' }, 'away'],
  ['one that owns its session', { owner: 'sandbox' }, 'away'],
  ['one that was returned here', { returnedTo: 'this' }, 'fetched'],
  ['one that was returned to another computer', { returnedTo: 'other' }, 'away'],
  ['an automatic one that has not taken over', { automatic: true }, 'standby'],
  ['one whose handoff may still be under way', {}, 'going'],
])('a sandbox with no record: %s', (_, facts, phase) => expect(phaseAfter('none', discovered(facts))).toBe(phase));

test('a reused sandbox keeps nothing of its last handoff', () => {
  const returned = { ...recordIn('home'), result: RESULT, isClone: true, consentAt: 3, variables: ['TOKEN'] };
  expect(transition(returned, chosen('preparing'))).toEqual({ ...recordIn('preparing'), base: null });
});

test('another computer’s sandbox gets its repo when it is brought back here', () => {
  const foreign = transition(undefined, discovered({ computer: 'other' }));
  expect(() => transition(foreign, { type: 'repo moved', root: '/home/me/store' })).toThrow('can’t follow');
  const event = { type: 'fetched', target: { ...TARGET, isClone: true }, result: RESULT };
  expect(transition(foreign, event)).toEqual({ ...recordIn('fetched'), isClone: true, result: RESULT });
});

describe('the writer', () => {
  async function homeWithHandoff() {
    const home = mkdtempSync(join(tmpdir(), 'record-'));
    onTestFinished(() => rmSync(home, { recursive: true }));
    const preparing = await recordEvent(home, ID, chosen('preparing'));
    const going = await recordEvent(home, preparing, { type: 'sending go', base: BASE });
    return { home, preparing, going, fileOf: (name) => join(home, 'sandboxes', ID, name) };
  }

  test('judges an event by what is stored, and not by the caller’s older copy', async () => {
    const { home, preparing, going } = await homeWithHandoff();
    const again = recordEvent(home, preparing, { type: 'sending go', base: WORK });
    await expect(again).rejects.toMatchObject({ code: 'wrong_state' });
    expect(await readRecord(home, ID)).toEqual(going);
  });

  test('goes on from the caller’s copy if the file has been damaged', async () => {
    const { home, going, fileOf } = await homeWithHandoff();
    writeFileSync(fileOf('record.json'), '{');
    await recordEvent(home, going, { type: 'go confirmed' });
    expect(await readRecord(home, ID)).toEqual(recordIn('away'));
  });

  test('lifts the fence once the session is the laptop’s again, and not before', async () => {
    const { home, going, fileOf } = await homeWithHandoff();
    await markMoved(home, ID, ['session']);
    const away = await recordEvent(home, going, { type: 'go confirmed' });
    expect(existsSync(fileOf('moved.v1'))).toBe(true);
    await recordEvent(home, away, { type: 'fetched', target: TARGET, result: RESULT });
    expect(existsSync(fileOf('moved.v1'))).toBe(false);
  });
});

test('a standby that has taken over is never home, even before its record says so', () => {
  const workWith = (owner) => whereWorkIs(recordIn('standby'), discovered({ automatic: true, owner }).state).work;
  expect([workWith('laptop'), workWith('sandbox')]).toEqual(['home', 'away']);
});
