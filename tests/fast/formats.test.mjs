import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { returnsInEffect, usualTarget } from '../../electron/engine/return/undo-plan';
import { readCachedState } from '../../electron/store/cached-state';
import { readConsents, saveConsent } from '../../electron/store/consents';
import { readHistory, saveEntry } from '../../electron/store/history';
import { readSpending } from '../../electron/store/ledger';
import { readPulled } from '../../electron/store/pulled';
import { readRecord } from '../../electron/store/records';
import { repoKey } from '../../electron/store/repos';
import { StoredFormat } from '../../electron/store/stored-file';
import { folderWith } from './support/folder.mjs';

const read = (...parts) => readFileSync(join(...parts), 'utf8');

const ROOT = '/home/me/shop';
const HISTORY = `undo/${repoKey(ROOT)}.json`;
/** Written by the first release itself; see tests/fixtures/make-version-1.mjs. */
const fixture = (name) => read(import.meta.dirname, `../fixtures/version-1/${name}.json`);

test('the first release’s records, consents and costs read whole', async () => {
  const stored = (name) => ({ ...JSON.parse(fixture(name)), version: undefined });
  const { id } = stored('record');
  const home = folderWith({
    ...Object.fromEntries(['record', 'seen', 'pulled'].map((name) => [`sandboxes/${id}/${name}.json`, fixture(name)])),
    'auto.json': fixture('auto'),
    'costs.json': fixture('costs'),
  });
  expect([
    await readRecord(home, id),
    await readCachedState(home, id),
    await readPulled(home, id),
    await readConsents(home),
    await readSpending(home),
  ]).toEqual([
    ...['record', 'seen', 'pulled'].map(stored),
    stored('auto').repos.map(({ family, ...consent }) => ({ commonDir: family, ...consent })),
    stored('costs').rows,
  ]);

  const [consent] = await readConsents(home);
  await saveConsent(home, consent.commonDir, consent);
  expect(JSON.parse(read(home, 'auto.json'))).toEqual(JSON.parse(fixture('auto')));
});

test('its undo point becomes the first entry of a history, and the file changes only with the next one', async () => {
  const point = JSON.parse(fixture('undo-after-return'));
  const home = folderWith({ [HISTORY]: fixture('undo-after-return') });
  const [entry, ...others] = await readHistory(home, ROOT);
  expect([entry, others, read(home, HISTORY)]).toEqual([
    expect.objectContaining({
      kind: 'return',
      sandbox: point.sandbox,
      before: point.before,
      source: point.after,
      changes: point.changes,
      repos: [{ path: '', action: 'move', to: point.after }],
    }),
    [],
    fixture('undo-after-return'),
  ]);
  await saveEntry(home, { root: ROOT, inode: null }, { ...entry, id: 'next', kind: 'undo', undid: entry.id }, entry.at);
  expect([JSON.parse(read(home, HISTORY)).version, (await readHistory(home, ROOT))[0]]).toEqual([2, entry]);
});

test('so do the edits that its undo saved, also when that undo was blocked', async () => {
  const historyFrom = (name) => readHistory(folderWith({ [HISTORY]: fixture(name) }), ROOT);
  const saved = await historyFrom('undo-after-undo');
  expect(usualTarget(saved)).toMatchObject({ kind: 'undo', changes: JSON.parse(fixture('undo-after-undo')).changes });

  const blocked = await historyFrom('undo-blocked');
  expect([usualTarget(blocked), returnsInEffect(blocked), blocked[1].changes]).toEqual([
    expect.objectContaining({ kind: 'return', changes: [expect.objectContaining({ path: 'b.txt' })] }),
    [],
    JSON.parse(fixture('undo-blocked')).redo.changes,
  ]);
});

const format = new StoredFormat(z.object({ colour: z.enum(['red']), size: z.number() }), [
  ({ color }) => ({ colour: color.toLowerCase() }),
  (older) => ({ ...older, size: 1 }),
]);

test.each([
  ['{ "version": 1, "color": "RED" }', { colour: 'red', size: 1 }, 'kept'],
  ['{ "version": 2, "colour": "red" }', { colour: 'red', size: 1 }, 'kept'],
  ['{ "version": 3, "colour": "red", "size": 2, "added": true }', { colour: 'red', size: 2 }, 'kept'],
  ['{ "version": 4 }', 'newer_format', 'kept'],
  ['{ "version": 3, "colour": "blue", "size": 2 }', 'newer_format', 'kept'],
  ['{ "version": 3, "size": 2 }', undefined, 'set aside'],
  ['{ "version": 1 }', undefined, 'set aside'],
  ['{ "version": 3, "col', undefined, 'set aside'],
  ['', undefined, 'kept'],
])('%s reads as %o, and is %s', async (text, expected, fate) => {
  const home = folderWith({ 'f.json': text });
  expect(await format.read(join(home, 'f.json')).catch(({ code }) => code)).toEqual(expected);
  const [name] = readdirSync(home);
  expect([name === 'f.json' ? 'kept' : 'set aside', read(home, name)]).toEqual([fate, text]);
});
