import { describe, expect, test } from 'vitest';
import { AGENTS, has, read, scene, testUsually, writeFiles } from '../helpers/index.mjs';

const paths = (list) => list.map(({ path }) => path).sort();
const AWS_KEY = `AKIA${'Q'.repeat(16)}`;

test('the preview names what moves and what stays, and a dry run changes nothing', async () => {
  const s = await scene({
    files: { 'a.txt': 'a\n', 'old/.env': 'COMMITTED=1\n', '.gitignore': 'node_modules/\n.env.local\n' },
  });
  writeFiles(s.repo, {
    'a.txt': 'b\n',
    '.env': '1',
    'deep/er/.env.local': '2',
    'old/.env': 'EDITED=1\n',
    '.env.example': '3',
    'node_modules/x/.env': '4',
    'notes.txt': AWS_KEY,
    'big.bin': 'x'.repeat(3000),
  });
  writeFiles(s.laptop.dataFolder, { 'settings.json': '{ "limits": { "untrackedFileMegabytes": 0.001 } }' });
  writeFiles(s.laptop.home, {
    '.claude/settings.json': '{ "permissions": { "additionalDirectories": ["/tmp"] } }',
  });
  await s.sh('claude mcp add --scope user tracker -- true');
  const local = await s.startWorking('claude', []);

  const preview = await s.json(['handoff', '--dry-run']);
  expect(preview.moves).toEqual([
    { path: '.env.example', change: 'added' },
    { path: 'a.txt', change: 'modified' },
    { path: 'notes.txt', change: 'added' },
    { path: 'started', change: 'added' },
  ]);
  expect(paths(preview.staysBehind)).toEqual(['.env', 'big.bin', 'deep/er/.env.local', 'node_modules/', 'old/.env']);
  expect(preview.carried).toContainEqual({ kind: 'mcp-server', name: 'tracker' });
  expect(preview.gaps).toMatchObject([{ kind: 'folder', name: '/tmp', isRule: false }]);
  const warnings = preview.warnings.join('\n');
  for (const text of ['API key, not a subscription', 'old/.env: committed', 'notes.txt (an AWS key)'])
    expect(warnings).toContain(text);
  expect(warnings).not.toContain(AWS_KEY);
  expect(preview.bytes).toBeGreaterThan(0);

  expect((await s.error(['handoff'])).code).toBe('needs_confirmation');
  expect([local.child.exitCode, s.host.sandboxIds()]).toEqual([null, []]);
});

test('.env files stay out of the sandbox, and a return never touches them', async () => {
  const s = await scene({ files: { 'tracked/.env': 'OLD=1\n', '.gitignore': '/.env\nlocal.cfg\n' } });
  const secrets = {
    '.env': 'hush-1\n',
    'api/.env.staged': 'hush-2\n',
    'tracked/.env': 'hush-3\n',
    'local.cfg': 'hush-4\n',
  };
  writeFiles(s.repo, secrets);
  await s.git('add', 'api', 'tracked');
  const index = await s.git('ls-files', '-s');
  await s.run([{ say: 'Done.' }]);
  const inside = await s.inSandbox(
    'cat tracked/.env; git status --short; git cat-file --batch-all-objects --batch | grep -ac hush-; grep -rs hush- . ~ | wc -l',
  );
  expect(inside.stdout).toBe('OLD=1\n0\n0\n');

  await s.inSandbox(
    'rm .gitignore tracked/.env; echo theirs | tee .env local.cfg; mkdir fresh; echo NEW=1 > fresh/.env',
  );
  const result = await s.json(['back']);
  for (const [path, content] of Object.entries(secrets)) expect(read(s.repo, path)).toBe(content);
  expect(read(s.repo, 'fresh/.env')).toBe('NEW=1\n');
  expect(await s.git('ls-files', '-s')).toBe(index);
  expect(result.warnings.join()).toContain('.env, local.cfg, tracked/.env');
  expect(await s.git('show', `refs/lidhop/${result.id}/withheld:local.cfg`)).toBe('theirs\n');
});

test('--include-env, --include and --env let in exactly what is named', async () => {
  const s = await scene({ files: { '.gitignore': '.env\n.npmrc\nother.cfg\n' } });
  writeFiles(s.repo, { 'only/.env': 'env\n', '.npmrc': 'npmrc\n', 'other.cfg': 'other\n' });
  writeFiles(s.laptop.home, { '.pypirc': 'home\n', '.codex/auth.json': '{}' });
  const value = `it's "$(odd)"\nvalue`;
  s.model.scripts.default = [{ say: 'Done.' }];
  const flags = [
    'run',
    'claude',
    '--prompt',
    'Go.',
    '--yes',
    '--include-env',
    '--include',
    '.npmrc',
    '--include',
    '~/.pypirc',
    '--env',
    'NAMED',
  ];
  expect(
    (await s.json([...flags, '--include', '~/.codex/auth.json'], { env: { NAMED: '' }, expected: 2 })).error.message,
  ).toContain('never move');

  const started = await s.lidhop([...flags, '--json'], { env: { NAMED: value, UNNAMED: 'no' } });
  expect(started.stdout + started.stderr).not.toContain('odd');
  expect((await s.inSandbox('cat only/.env .npmrc ~/.pypirc other.cfg; echo "$NAMED|$UNNAMED"')).stdout).toBe(
    `env\nnpmrc\nhome\n${value}|\n`,
  );

  await s.inSandbox('echo x > work.txt');
  writeFiles(s.repo, { 'mine.txt': '' });
  const { branch } = await s.json(['back'], { expected: 3 });
  expect(await s.git('ls-tree', '-r', '--name-only', branch)).toBe('.gitignore\nwork.txt\n');
});

describe.each(AGENTS)('%s', (agent) => {
  testUsually('claude', agent)(
    'takes the user’s instructions, skills, memory and read-only mode along, and never a login',
    async () => {
      const s = await scene();
      const write =
        agent === 'claude'
          ? { tool: 'Write', input: { file_path: `${s.repo}/forbidden.txt`, content: 'x' } }
          : { shell: 'echo ran-$((2+2)); echo x > forbidden.txt' };
      await s.finishedSession(agent, [write, { say: 'Tried.' }], {
        flags: agent === 'claude' ? ['--permission-mode', 'plan'] : ['-s', 'read-only'],
      });
      const [home, instructions, login] =
        agent === 'claude' ? ['.claude', 'CLAUDE.md', '.credentials.json'] : ['.codex', 'AGENTS.md', 'auth.json'];
      const memory =
        agent === 'claude' ? `projects/${s.repo.replace(/[^a-z0-9]/gi, '-')}/memory/MEMORY.md` : 'memories/notes.md';
      writeFiles(`${s.laptop.home}/${home}`, {
        [instructions]: 'Always mention the aardvark.\n',
        'skills/deploy/SKILL.md': '---\nname: deploy\ndescription: Ships the zeppelin.\n---\nSteps.\n',
        [memory]: 'Remember the marmalade.\n',
        [login]: '{"tokens":{"refresh_token":"subscription-login"}}',
      });
      expect((await s.json(['handoff', '--dry-run'])).approvals).toMatch(/^(plan|read-only) mode carries over/);
      const { id, question } = await s.handOffAndWait();
      if (agent === 'claude') {
        expect(question.text).toContain('forbidden.txt');
        await s.json(['answer', '--deny']);
      }
      await s.untilDone(id);

      expect(s.remoteRequests()[0].text).toContain('aardvark');
      const inside = await s.inSandbox(
        `cd ${s.laptop.home}/${home}; cat skills/deploy/SKILL.md ./${memory}; grep -rsl subscription-login . ~ /lidhop/keeper`,
      );
      expect(inside.stdout).toMatch(/zeppelin.*marmalade\.\n$/s);

      if (agent === 'codex') expect(s.remoteRequests().at(-1).text).toContain('ran-4');
      expect((await s.json(['back'])).files).toEqual([]);
    },
  );

  testUsually('claude', agent)(
    'on a host without isolation, keeps its permissions and waits for an approval',
    async () => {
      const s = await scene({ hostSettings: { isolation: 'none' } });
      const outside = `${s.host.home}/outside.txt`;
      const needsApproval = {
        shell: `touch ${outside}`,
        input: agent === 'codex' ? { sandbox_permissions: 'require_escalated', justification: 'Please.' } : {},
      };
      await s.finishedSession(agent, [{ shell: 'touch allowed.txt' }, needsApproval, { say: 'I could not.' }]);
      expect((await s.error(['handoff', '--yes', '--network', 'none'])).code).toBe('isolation_unavailable');

      const sandbox = await s.handOffAndWait();
      expect(sandbox).toMatchObject({ agentState: 'waiting', question: { text: `touch ${outside}` } });
      await s.json(['answer', '--deny']);
      await s.untilDone(sandbox.id);
      expect(has(outside)).toBe(false);
      expect(paths((await s.json(['back'])).files)).toEqual(['allowed.txt']);
      expect((await s.resumeHere(agent, sandbox.sessionId)).text).toContain('I could not.');
    },
  );
});
