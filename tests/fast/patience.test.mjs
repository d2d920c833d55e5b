import { expect, test } from 'vitest';
import { resolveTerms } from '../../electron/engine/handoff/repo-terms';
import { readSettings } from '../../electron/store/settings';
import { DEFAULT_TERMS, parseTerms, patienceOf, termsSchema } from '../../shared/model/terms';
import { MINUTE } from '../../shared/text/quantities';
import { folderWith } from './support/folder.mjs';

test('--patience takes a duration or "forever"', () => {
  expect(['2m', 'Forever', undefined].map((patience) => parseTerms({ patience }).patience)).toEqual([
    2 * MINUTE,
    null,
    undefined,
  ]);
  expect(() => parseTerms({ patience: 'never' })).toThrow(
    expect.objectContaining({ code: 'usage', hint: expect.stringContaining('forever') }),
  );
});

test('terms that an earlier release stored get 15 minutes, and the settings can change the default', async () => {
  expect(patienceOf(termsSchema.parse({ ...DEFAULT_TERMS, patience: undefined }))).toBe(15 * MINUTE);
  const home = folderWith({ 'settings.json': '{ "defaults": { "patience": "forever" } }' });
  expect((await readSettings(home)).terms.patience).toBe(null);
});

test.each([
  ['forever', {}, null, 0],
  ['1m', {}, 15 * MINUTE, 1],
  ['1m', { patience: null }, null, 0],
])('a repo that asks for the patience %s, with the flags %j, gets %s', async (patience, terms, expected, warnings) => {
  const repo = folderWith({ '.lidhop.json': JSON.stringify({ patience }) });
  const resolved = await resolveTerms(repo, DEFAULT_TERMS, { terms });
  expect([resolved.terms.patience, resolved.warnings.length]).toEqual([expected, warnings]);
});
