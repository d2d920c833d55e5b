import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { isSameProcess } from '../../electron/agents/claude/live';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { defaultHome } from '../../electron/engine/create-engine';
import { checkDestination } from '../../electron/hosts/ssh/settings';
import { readRecord } from '../../electron/store/records';
import { readSettings } from '../../electron/store/settings';
import { parsePs } from '../../electron/system/processes';
import { folderWith } from './support/folder.mjs';

const filesIn = (folder) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]);

const TYPED = '// Mine\r\n{\r\n\t"defaults": { "deadline": " 8H ", "budget": 25, /* a night */ },\r\n}\r\n';

test.each([
  ['comments, CRLF and trailing commas', TYPED],
  ['a byte order mark', `\ufeff${TYPED}`],
  ['UTF-16, as Notepad saves it', Buffer.from(`\ufeff${TYPED}`, 'utf16le')],
])('settings with %s read like clean ones', async (_name, text) => {
  expect((await readSettings(folderWith({ 'settings.json': text }))).terms).toMatchObject({
    deadline: 8 * 3_600_000,
    budget: 25,
    size: 'small',
  });
});

test.each([
  ['{\n  "defaults": {\n    "dedline": "1h"\n  }\n}', 'settings.json:3:5: there is no setting "defaults.dedline".'],
  ['{\n  "defaults": { "allow": ["a.test", "b c"] }\n}', 'settings.json:2:37: "defaults.allow.1": "b c" is not a host'],
  ['{\n  "limits": {}\n  "prices": {}\n}', 'settings.json:3:3: comma expected.'],
  ['{\n  "defaults": { "budget": 5 },\n  "defaults": {}\n}', 'settings.json:3:3: "defaults" is given twice.'],
  ['{ "version": 2 }', 'is for a newer Lidhop'],
  [`{}${' '.repeat(2 ** 20)}`, 'over the limit of 1 MB'],
])('a fault in the settings is named with its place (%#)', async (text, message) => {
  await expect(readSettings(folderWith({ 'settings.json': text }))).rejects.toThrow(message);
});

test('a limit in quotes is a number', async () => {
  expect((await readSettings(folderWith({ 'settings.json': '{ "limits": { "files": "12" } }' }))).limits.files).toBe(
    12,
  );
});

test('a record from a newer release is refused and left as it is', async () => {
  const home = folderWith({ 'sandboxes/calm-otter/record.json': '{ "version": 2 }' });
  const before = filesIn(join(home, 'sandboxes/calm-otter'));
  await expect(readRecord(home, 'calm-otter')).rejects.toMatchObject({ code: 'newer_format' });
  expect(filesIn(join(home, 'sandboxes/calm-otter'))).toEqual(before);
});

test.each([
  ['claude', 'settings.json'],
  ['codex', 'config.toml'],
])('%s’s unreadable %s is named, and left untouched', async (agent, name) => {
  const home = folderWith({ [name]: '{ "permissions": [[[ = ' });
  const before = filesIn(home);
  const { warnings } = await AGENT_DEFINITIONS[agent].readFacts({ home, repo: home, cwd: home, id: '' });
  expect([warnings.join(), filesIn(home)]).toEqual([expect.stringContaining(name), before]);
});

test('SSH destinations are checked before ssh sees them', () => {
  for (const text of ['box', 'me@box.test', 'ssh://me@box:2222', 'ssh://[::1]:22', 'me@corp@10.0.0.1', '::1'])
    expect(() => checkDestination(text), text).not.toThrow();
  for (const text of ['', '-oProxyCommand=x', '-x@box', 'me@-box', 'me@box:22', 'a b', 'http://box'])
    expect(() => checkDestination(text), text).toThrow();
});

test('without /proc, a process is known by when it started', () => {
  const [process] = parsePs('  501     1 S+   Fri Dec  4 10:00:00 2026\n  502   501 Z    Fri Dec  4 10:00:00 2026\n');
  expect(process).toEqual({ pid: 501, parent: 1, started: 'Fri Dec  4 10:00:00 2026' });
  const recordAt = (time) => ({ startedAt: Date.parse(`2026-12-04T${time}Z`) });
  expect([isSameProcess(recordAt('10:00:01'), process), isSameProcess(recordAt('09:00:00'), process)]).toEqual([
    true,
    false,
  ]);
});

test('state lives in each platform’s usual folder', () => {
  const homes = [
    defaultHome({}, 'linux', '/h'),
    defaultHome({}, 'darwin', '/h'),
    defaultHome({ LOCALAPPDATA: '/l' }, 'win32', '/h'),
    defaultHome({ LIDHOP_HOME: '/x' }, 'darwin', '/h'),
  ];
  expect(homes).toEqual([
    join('/h/.local/share/lidhop'),
    join('/h/Library/Application Support/Lidhop'),
    join('/l/Lidhop'),
    resolve('/x'),
  ]);
});
