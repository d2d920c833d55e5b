// Limits that the user set, and those that protect Lidhop's own programs.
import { expect, test } from 'vitest';
import { claudeFacts } from '../../electron/agents/claude/facts';
import { splitCommandLine } from '../../electron/agents/process-words';
import { readLaunchLimits } from '../../electron/agents/claude/launch-limits';
import { resolveTerms } from '../../electron/engine/handoff/repo-terms';
import { changeSettings, readRepoFile, readSettings } from '../../electron/store/settings';
import { DEFAULT_TERMS } from '../../shared/model/terms';
import { runCodeOnLaptop } from '../../shared/rules/file-kinds';
import { folderWith } from './support/folder.mjs';

test('a flag adds to the allowed hosts, and a form’s list replaces them', async () => {
  const repo = folderWith({ '.lidhop.json': '{ "allow": ["repo.test"] }' });
  const defaults = { ...DEFAULT_TERMS, network: 'allowlist', allow: ['a.test', 'b.test'] };
  const allowed = async (allow, replacesLists) =>
    (await resolveTerms(repo, defaults, { terms: { allow }, replacesLists, trustRepo: async () => true })).terms.allow;
  expect([
    await allowed(['c.test']),
    await allowed(['b.test'], true),
    await allowed([], true),
    await allowed(undefined, true),
  ]).toEqual([['a.test', 'b.test', 'repo.test', 'c.test'], ['b.test'], [], ['a.test', 'b.test', 'repo.test']]);
});

test.each([
  [
    ['--disallowedTools', 'Bash(git push *)', 'Edit,Write', '--model', 'opus', 'hi'],
    ['Bash(git push *)', 'Edit', 'Write'],
    null,
  ],
  [
    ['--disallowed-tools=Bash(rm -rf:*) WebFetch', '-p', '--disallowedTools', 'Read(./a,b)'],
    ['Bash(rm -rf:*)', 'WebFetch', 'Read(./a,b)'],
    null,
  ],
  [['fix :(', '--disallowedTools', 'Bash(rm -rf *)', '--', '--tools', 'Read'], ['Bash(rm -rf *)'], null],
  [
    ['--settings', '{ "permissions": { "deny": ["Bash(curl *)"] } }', '--tools', 'Read,Bash'],
    ['Bash(curl *)'],
    ['Read', 'Bash'],
  ],
  [['--settings', 'rules.json', '--tools', 'default'], ['Edit'], null],
  [['--restricted', '--tools', 'Bash'], ['PowerShell', 'Monitor', 'REPL', 'WebFetch'], ['Bash']],
  [['--tools', ''], [], []],
])('claude %j keeps its limits, also as `ps` prints it', async (words, deny, tools) => {
  const cwd = folderWith({ 'rules.json': '{ "permissions": { "deny": ["Edit"] } }' });
  for (const commandLine of [words, splitCommandLine(words.join(' '))])
    expect(await readLaunchLimits(['claude', ...commandLine], cwd)).toEqual({ deny, ask: [], tools });
});

test('files that run code on the laptop are told from harmless ones with similar names', () => {
  const running =
    '.devcontainer.json mise.local.toml .mise.ci.toml .mise/tasks/build .config/mise/config.toml mise-tasks/x mise/config.toml lefthook-local.yml app.code-workspace .cargo/config.toml .yarnrc.yml sub/.envrc'.split(
      ' ',
    );
  const harmless = ['promise.toml', 'src/mise/index.ts', 'docs/devcontainer.md', 'Cargo.toml', '.config/app.json'];
  expect(runCodeOnLaptop([...running, ...harmless], () => false)).toEqual(running);
});

test.each(['['.repeat(100_000), '{"a":'.repeat(100_000), '[}'.repeat(100_000)])(
  'JSON that is nested too deeply is refused, and the limit is named (%#)',
  async (text) => {
    const home = folderWith({ 'settings.json': text, '.lidhop.json': text });
    const place = { home, repo: home, cwd: home, id: '' };
    for (const attempt of [
      () => readSettings(home),
      () => readRepoFile(home),
      () => changeSettings(home, { defaults: {} }),
      () => claudeFacts(place),
    ])
      await expect(attempt()).rejects.toMatchObject({
        code: 'bad_settings',
        message: expect.stringMatching(/json:1:\d+: .*limit of 100 levels/),
      });
  },
);
