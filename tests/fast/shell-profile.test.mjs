import { lstatSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { addShellInit, hasShellInit, profileOf, removeShellInit } from '../../electron/system/shell-profile';

function homeFile(name, bytes) {
  const path = join(homedir(), name);
  writeFileSync(path, bytes);
  onTestFinished(() => rmSync(path));
  return path;
}

test.skipIf(process.platform === 'win32').each([
  ['no last line break', 'alias l=ls'],
  ['Latin-1 and CRLF', '# caf\xe9\r\nalias l=ls\r\n'],
  ['the line as a comment', '# eval "$(lidhop shell-init zsh)"\n'],
])('a linked start-up file with %s gets the line once, and keeps its own bytes', async (_, text) => {
  const file = homeFile('dotfile', Buffer.from(text, 'latin1'));
  symlinkSync(file, profileOf('zsh'));
  onTestFinished(() => rmSync(profileOf('zsh')));
  expect(await hasShellInit('zsh')).toBe(false);
  for (let time = 0; time < 2; time++) await addShellInit('zsh', '/my tools');
  expect(readFileSync(file, 'latin1').match(/^(export|if) .*/gm)).toEqual([
    `export PATH="$PATH":'/my tools' # Added by Lidhop`,
    expect.stringContaining('lidhop shell-init zsh'),
  ]);
  await removeShellInit();
  expect([readFileSync(file, 'latin1'), lstatSync(profileOf('zsh')).isSymbolicLink()]).toEqual([`${text}\n`, true]);
});

test('on a Mac, no new .bash_profile hides the user’s .profile', () => {
  const before = profileOf('bash', 'darwin');
  homeFile('.profile', '');
  expect([before, profileOf('bash', 'darwin'), profileOf('bash', 'linux')].map((path) => basename(path))).toEqual([
    '.bash_profile',
    '.profile',
    '.bashrc',
  ]);
});
