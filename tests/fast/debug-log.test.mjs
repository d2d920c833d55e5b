import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { debugLogFile } from '../../electron/remote/paths';
import { logIgnored, setDebugSink } from '../../electron/system/debug-log';
import { appendLine, lastLines } from '../../electron/system/log-file';
import { Peer } from '../../electron/wire/peer';
import { LidhopError } from '../../shared/model/errors';
import { pipePair } from './support/pipe.mjs';
import { working } from './support/sandbox-scene.mjs';

test('an ignored failure is logged with its code, and a repeat of it is not', () => {
  const lines = [];
  setDebugSink((line) => lines.push(line));
  for (const action of ['tidy up', 'tidy up', 'list']) logIgnored(action)(new LidhopError('busy', 'It is in use.'));
  expect(lines).toEqual(['Could not tidy up (busy): It is in use.', 'Could not list (busy): It is in use.']);
});

test('what a keeper logs reaches the laptop as one plain line, without keys', async () => {
  const { host, sandbox, call } = await working();
  setDebugSink((line) => appendLine(debugLogFile(host.folder), line));
  await sandbox.keeper.report('debug', { line: `\x1b]52;c;AAAA\x07one\ntwo sk-ant-api03-${'x1'.repeat(45)}` });
  const lines = await call('debugLog', { lines: 10 });
  expect(lines).toEqual([expect.stringMatching(/^[ -~…]*In the sandbox: .*one.*two/)]);
  for (const hidden of ['\x1b', 'x1x1']) expect(lines[0]).not.toContain(hidden);
});

test('a broken connection is logged only if a call was open on it', async () => {
  const lines = [];
  setDebugSink((line) => lines.push(line));
  const lost = () => new LidhopError('host_unreachable', 'Lost.');
  const [idle, busy] = pipePair();
  const idlePeer = new Peer(idle, { lost });
  idle.writable.emit('error', new Error('while idle'));
  const calling = new Peer(busy, { lost }).call('status', {});
  busy.writable.emit('error', new Error('in a call'));
  await expect(calling).rejects.toThrow('Lost.');
  expect([idlePeer.isOpen, lines]).toEqual([false, [expect.stringContaining('in a call')]]);
});

test('a log keeps to two files, and never makes its folder', async () => {
  const file = join(tmpdir(), 'rotating.log');
  for (let number = 1; number <= 800; number++) appendLine(file, `${'word '.repeat(700)}${number}`);
  const lines = await lastLines(file, Infinity);
  expect([lines.length > 280, lines.length < 600, lines.at(-1).endsWith(' 800')]).toEqual([true, true, true]);

  appendLine(join(tmpdir(), 'removed', 'debug.log'), 'Too late.');
  expect(existsSync(join(tmpdir(), 'removed'))).toBe(false);
});
