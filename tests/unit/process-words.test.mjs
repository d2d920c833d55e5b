import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openMacosProcessWords } from '../../electron/system/macos-process-words';
import { runOk, start, until } from '../lab/processes.mjs';

test('macOS (a double): a process’s words keep their spaces, quotes and empty ones', async () => {
  const library = join(mkdtempSync('/tmp/sysctl-'), 'sysctl.so');
  const env = { PATH: process.env.PATH };
  await runOk('cc', ['-shared', '-fPIC', '-o', library, join(import.meta.dirname, '../doubles/sysctl.c')], { env });
  const wordsOf = await openMacosProcessWords(library);

  const args = [
    '-c',
    'while :; do sleep 0.1; done',
    '--append-system-prompt',
    'Be "brief" --bare\nok é',
    '',
    'A=b',
    '',
  ];
  const running = start('sh', args, { env: { ...env, CLAUDE_CODE_SIMPLE: '1' } });
  // The kernel lets the parent go on a moment before it has laid out the new program's words.
  expect(await until('it has its words', () => wordsOf(running.child.pid))).toEqual({
    args: ['sh', ...args],
    variables: [`PATH=${env.PATH}`, 'CLAUDE_CODE_SIMPLE=1'],
  });
  running.child.kill();
  await running.done;
  expect(wordsOf(running.child.pid)).toBeUndefined();
});
