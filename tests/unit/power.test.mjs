// macOS and Windows are doubled here, by a C library: this shows that the bindings are sound, not how those systems behave.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { beforeAll, expect, test } from 'vitest';
import { watchMacos } from '../../electron/power/macos';
import { watchPower } from '../../electron/power/watch';
import { watchWindows } from '../../electron/power/windows';
import { gate, until } from '../helpers/index.mjs';
import { runOk } from '../lab/processes.mjs';

const library = join(mkdtempSync('/tmp/power-'), 'power.so');
const MACOS = { iokit: library, coreFoundation: library, foundation: library, objc: library, system: library };
const double = (prototype) => koffi.load(library).func(prototype);
beforeAll(() =>
  runOk('cc', ['-shared', '-fPIC', '-o', library, join(import.meta.dirname, '../doubles/power.c')], {
    env: { PATH: process.env.PATH },
  }),
);

function newListener(sent = Promise.resolve()) {
  const heard = [];
  const sleep = () => {
    heard.push('sleep');
    return sent;
  };
  return { heard, sleep, wake: () => heard.push('wake') };
}

test('macOS: sleep is acknowledged only after "go", and a lid that causes no sleep is ignored', async () => {
  const announce = double('void announce(uint32_t, intptr_t)');
  const setLid = double('void set_lid(int, int)');
  const allowed = double('intptr_t last_allowed()');
  const held = double('int objects_held()');
  const sent = gate();
  const listener = newListener(sent.promise);
  const adapter = await watchMacos(listener, MACOS);
  announce(0xe0000270, 1);
  await until('idle sleep is allowed', () => allowed() === 1);
  announce(0xe0000280, 2);
  await until('sleep is heard', () => listener.heard.length === 1);
  expect(allowed()).toBe(1);
  sent.open();
  await until('sleep is acknowledged', () => allowed() === 2);
  announce(0xe0000300, 0);
  await until('the wake is heard', () => listener.heard.length === 2);

  for (const lid of [
    [1, 0],
    [0, 1],
    [1, 1],
    [0, 1],
  ]) {
    setLid(...lid);
    adapter.setArmed(true);
    adapter.setArmed(false);
    await new Promise(setImmediate);
  }
  adapter.close();
  expect([listener.heard, held()]).toEqual([['sleep', 'wake', 'sleep', 'wake'], 0]);
});

test('macOS: an activity is held just while armed, its events are current, and a wake under a shut lid is a dark one', async () => {
  const setLid = double('void set_lid(int, int)');
  const activities = double('int activities_held()');
  const events = [];
  setLid(0, 1);
  const adapter = await watchMacos({ sleep: async (event) => void events.push(event), wake: () => undefined }, MACOS);
  expect(activities()).toBe(0);
  setLid(1, 1);
  adapter.setArmed(true);
  await until('the lid is heard', () => events.length === 1);
  expect([activities(), adapter.isInDarkWake()]).toEqual([1, false]);

  double('void announce(uint32_t, intptr_t)')(0xe0000280, 3);
  await until('sleep is acknowledged', () => double('intptr_t last_allowed()')() === 3);
  expect([events, adapter.isInDarkWake()]).toEqual([[{ isCurrent: true }, { isCurrent: true }], true]);
  // A display is plugged in, and then out again, with no sleep since.
  for (const causesSleep of [0, 1]) {
    setLid(1, causesSleep);
    expect(adapter.isInDarkWake()).toBe(false);
  }
  adapter.setArmed(false);
  expect(activities()).toBe(0);
  adapter.setArmed(true);
  adapter.close();
  expect([activities(), double('int objects_held()')()]).toEqual([0, 0]);
});

test('Windows: the lid’s notification hands off, but not the first one, nor with a second display', async () => {
  const asPointer = (value) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer);
  const setting = double('uintptr_t lid_setting(uint32_t)');
  let deliver;
  let displays = 1;
  const listener = { ...newListener(), hasOtherDisplay: () => displays > 1 };
  await watchWindows(
    listener,
    {
      getNativeWindowHandle: () => asPointer(77),
      hookWindowMessage: (message, hook) => {
        if (message === 0x218) deliver = hook;
      },
    },
    library,
  );
  const lid = (isOpen) => {
    deliver(asPointer(0x8013), asPointer(setting(isOpen)));
    return new Promise(setImmediate);
  };
  deliver(asPointer(0x4), asPointer(0));
  for (const isOpen of [0, 1, 0, 0, 1]) await lid(isOpen);
  displays = 2;
  for (const isOpen of [0, 1]) await lid(isOpen);
  expect(listener.heard).toEqual(['sleep', 'wake']);
});

test('with no system bus the adapter says so, and can still be used', async () => {
  const power = watchPower(newListener());
  power.setArmed(true);
  expect(await power.failure).toContain('system bus');
  power.close();
});
