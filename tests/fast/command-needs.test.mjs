import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { commandInSandbox, commandNeeds } from '../../electron/agents/command-needs';
import { folderWith } from './support/folder.mjs';

const MACH_O = Buffer.from('cffaedfe0c000001', 'hex');

/** What `command` needs in a home that has `files` and the repo `shop`. The home is written as `~` in the result. */
async function needsOf(command, files = {}) {
  const home = folderWith({ 'shop/.gitignore': 'local/\n.env\n', ...files });
  const repo = join(home, 'shop');
  execFileSync('git', ['init', '-q', repo]);
  const given = typeof command === 'string' ? command : command.map((word) => word.replace('~', home));
  const needs = await commandNeeds(given, { cwd: repo, repo, home, variables: { PROJECT: repo } });
  return JSON.parse(JSON.stringify(needs).replaceAll(home, '~'));
}

test.skipIf(process.platform === 'win32').each([
  [
    'a script, what it sources and what it runs',
    '~/bin/check.sh --strict',
    {
      'bin/check.sh': '#!/bin/bash\nsay_no() { exit 2; }\n. "$(dirname "$0")/lib.sh"\njq . || say_no',
      'bin/lib.sh': 'rg x',
      'bin/other.sh': '',
    },
    { files: ['~/bin/check.sh', '~/bin/lib.sh'], programs: ['bash', 'dirname', 'jq', 'rg'], ties: [] },
  ],
  [
    'a path with a space, behind wrappers',
    'env A=1 timeout 5 python3 "$HOME/my hooks/a.py" | cat',
    { 'my hooks/a.py': 'import json\r\nfrom util import x\r\n', 'my hooks/util.py': '' },
    { command: "env A=1 timeout 5 python3 '~/my hooks/a.py' | cat", files: ['~/my hooks/a.py', '~/my hooks/util.py'] },
  ],
  [
    'Homebrew’s node, and a server’s packages',
    ['/opt/homebrew/bin/node', '~/mcp/dist/main.js'],
    {
      'mcp/dist/main.js': 'import "./tools"; import z from "zod"',
      'mcp/dist/tools.js': '',
      'mcp/node_modules/zod/index.js': '',
    },
    {
      command: ['node', '~/mcp/dist/main.js'],
      files: ['~/mcp/dist/main.js', '~/mcp/dist/tools.js'],
      packageFolders: ['~/mcp'],
    },
  ],
  [
    'an interpreter by its laptop path',
    '~/a',
    { a: '#!/opt/homebrew/bin/python3 -u\n' },
    { command: 'python3 -u ~/a' },
  ],
  [
    'a command inside a shell’s',
    ['bash', '-lc', '/usr/local/bin/uv run x'],
    {},
    { command: ['bash', '-lc', 'uv run x'], programs: ['bash', 'uv'] },
  ],
  [
    'only the ignored files of the repo',
    'sh $PROJECT/a.sh; sh local/b.sh',
    { 'shop/a.sh': '', 'shop/local/b.sh': '' },
    { files: ['~/shop/local/b.sh'] },
  ],
  [
    'a project, but no folder of data',
    ['uv', '--directory=~/mcp', '~/Documents', '~'],
    { 'mcp/pyproject.toml': '', 'Documents/a': '' },
    { files: ['~/mcp'], withheld: ['~/Documents', '~'] },
  ],
  ['a macOS command', 'osascript -e beep', {}, { ties: ['it runs osascript, which only macOS has'] }],
  ['a macOS command that it looks for first', 'command -v say && say hi', {}, { ties: [], programs: [] }],
  ['a macOS program', ['~/tools/x'], { 'tools/x': MACH_O }, { files: [], ties: ['~/tools/x is a macOS program'] }],
  [
    'a macOS build of an installed program',
    ['~/.local/bin/uvx'],
    { '.local/bin/uvx': MACH_O },
    { command: ['uvx'], ties: [] },
  ],
  ['an app', ['/Applications/Pen.app/Contents/MacOS/mcp'], {}, { ties: [expect.stringContaining('Pen.app')] }],
  [
    'a virtual environment',
    ['~/x/.venv/bin/python'],
    { 'x/.venv/bin/python': '' },
    { ties: [expect.stringContaining('~/x/.venv')] },
  ],
  [
    'no credentials',
    '. ~/.zshrc; x --key ~/.ssh/id_rsa --config ~/db.json ~/.claude/settings.json < .env',
    {
      '.zshrc': '',
      '.ssh/id_rsa': '',
      'db.json': '{"password": "hunter2"}',
      '.claude/settings.json': '{}',
      'shop/.env': '',
    },
    { files: [], withheld: ['~/.zshrc', '~/.ssh/id_rsa', '~/db.json', '~/shop/.env'] },
  ],
  [
    'no script that holds a token',
    'sh ~/a.sh',
    { 'a.sh': `TOKEN=ghp_${'a1'.repeat(18)}` },
    { files: [], ties: [expect.stringContaining('secret')] },
  ],
  [
    'a script that looks for secrets',
    'sh ~/a.sh',
    { 'a.sh': 'grep -e "-----BEGIN RSA PRIVATE KEY" -e .env', 'shop/.env': '' },
    { files: ['~/a.sh'], withheld: [] },
  ],
  ['no log that it writes', 'cat >> ~/a.log; tee ~/a.log', { 'a.log': '' }, { files: [] }],
  ['nothing from a broken line', 'if ( "', {}, { files: [], ties: [] }],
])('a command needs %s', async (_name, command, files, expected) => {
  expect(await needsOf(command, files)).toMatchObject(expected);
});

test.skipIf(process.platform === 'win32')(
  'a shell script of the user’s on the PATH is sent, and run by its path',
  async () => {
    const home = folderWith({ 'bin/check': '#!/bin/sh\n', 'shop/a': '' });
    const [script, repo] = [join(home, 'bin/check'), join(home, 'shop')];
    chmodSync(script, 0o755);
    vi.stubEnv('PATH', `${home}/bin:${process.env.PATH}`);
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await commandNeeds('check -q', { cwd: repo, repo, home })).toMatchObject({
      command: `${script} -q`,
      files: [script],
    });
  },
);

test.skipIf(process.platform === 'win32')(
  'a command gets the sandbox’s paths for what has travelled, and is otherwise as it was written',
  () => {
    const box = join(folderWith({ 'my box/me/a': '', 'my box/me/b': '' }), 'my box');
    const there = (path) => box + path;
    expect(commandInSandbox('A=$B /bin/sh /me/a --in=/me/b "$C" 2>&1 | sh -c "tee /tmp/log /me/a"', there)).toBe(
      `A=$B /bin/sh '${box}/me/a' '--in=${box}/me/b' "$C" 2>&1 | sh -c 'tee /tmp/log '\\''${box}/me/a'\\'''`,
    );
    expect(commandInSandbox(['node', '/me/a', '$HOME'], there)).toEqual(['node', `${box}/me/a`, '$HOME']);
  },
);
