// The programs that a session ran, and the variables that a project uses.
import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { claudeFormat } from '../../electron/agents/claude/format';
import { codexFormat } from '../../electron/agents/codex/format';
import { programsIn, programsRunIn } from '../../electron/agents/programs-run';
import { predictPrograms } from '../../electron/engine/handoff/programs';
import { missingVariablesOf } from '../../electron/engine/handoff/project-variables';
import { variablesUsedIn } from '../../electron/engine/handoff/variable-search';
import { describeMissingVariables, describePrograms } from '../../shared/view/setup-text';
import { folderWith } from './support/folder.mjs';

const lines = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

describe('the programs that a session ran', () => {
  test.each([
    ['cd api && DEBUG=1 timeout 60 uv run pytest | tail -5', ['uv']],
    ['echo "$(docker ps -q)"; /opt/homebrew/bin/psql -c "select 1"', ['docker', 'psql']],
    [
      ['bash', '-lc', 'make test || cargo build'],
      ['make', 'cargo'],
    ],
    ['cat <<EOF > notes\nterraform apply\nEOF', []],
    ['./gradlew test; node_modules/.bin/tsc; $TOOL x; command -v kubectl', []],
    ['source .venv/bin/activate && pytest', []],
  ])('%j', (command, programs) => expect(programsIn(command)).toEqual(programs));

  test('are read from Claude Code’s transcript as it grows, without those that the laptop lacks too', async () => {
    const call = (command) => ({ message: { content: [{ type: 'tool_use', name: 'Bash', input: { command } }] } });
    const result = (content) => ({ message: { content: [{ type: 'tool_result', content }] } });
    const rows = [call('uv sync'), call('python x'), result('(eval):1: command not found: python'), call('fd x')];
    const path = join(folderWith({ t: lines(...rows, result('bash: line 1: fd: command not found')) }), 't');
    expect(await programsRunIn([path], claudeFormat.shellCommands)).toEqual(['uv']);
    appendFileSync(path, lines(call('brew install fd && fd x')));
    expect(await programsRunIn([path, `${path}-gone`], claudeFormat.shellCommands)).toEqual(['brew', 'fd', 'uv']);
  });

  test('are read from Codex’s, also where its JavaScript runs them', async () => {
    const rows = [
      { type: 'function_call', name: 'exec_command', arguments: JSON.stringify({ cmd: 'docker ps' }) },
      { type: 'custom_tool_call', name: 'exec', input: 'await tools.exec_command({ cmd: "psql -c \\"select 1\\"" })' },
      { type: 'custom_tool_call', name: 'apply_patch', input: '*** Begin Patch' },
    ].map((payload) => ({ type: 'response_item', payload }));
    const path = join(folderWith({ t: lines(...rows) }), 't');
    expect(await programsRunIn([path], codexFormat.shellCommands)).toEqual(['docker', 'psql']);
  });

  test.each([
    [['psql'], { installs: ['uv'] }, 'docker is missing there; the set-up installs uv'],
    [['psql'], { installs: [], isOwn: true }, 'uv and docker are not checked yet'],
    [null, null, 'uv, docker and psql are not checked yet'],
    [['uv', 'docker', 'psql'], null, 'all are there'],
  ])('are compared with a host that has %j, and the set-up %j', async (found, setup, outcome) => {
    const engine = { hosts: { to: () => async () => found } };
    const host = { kind: 'ssh', name: 'server', isolation: 'bubblewrap' };
    const programs = await predictPrograms(engine, host, [{ programsRun: ['uv', 'docker', 'psql'] }], setup);
    expect(describePrograms(programs)).toBe(`This session ran uv, docker and psql; ${outcome}.`);
  });
});

describe('the variables that a project uses', () => {
  const FILES = {
    '.gitignore': 'dist\n',
    'web/db.ts': 'connect(process.env.DATABASE_URL, process.env["POOL_SIZE"], process.env.HOME);',
    'api/app.py': "os.environ['STRIPE_KEY']; os.getenv('REGION'); os.environ.get(\"SENTRY_DSN\")",
    'compose.yaml': 'services:\r\n  db:\r\n    image: pg:${PG_VERSION:-17}\r\n    environment:\r\n      - PG_USER\r\n',
    '.env.example': '\uFEFFMAIL_URL=\r\nexport S3_BUCKET=x\r\n',
    'dist/bundle.js': 'process.env.IGNORED',
    'node_modules/x/index.js': 'process.env.OF_A_PACKAGE',
  };
  const USED = 'DATABASE_URL HOME MAIL_URL PG_USER PG_VERSION POOL_SIZE REGION S3_BUCKET SENTRY_DSN STRIPE_KEY';

  test.each(['repo', 'plain folder'])('are found in a %s', async (kind) => {
    const root = folderWith(FILES);
    if (kind === 'repo') execFileSync('git', ['init', '-q'], { cwd: root });
    expect((await variablesUsedIn(root)).join(' ')).toBe(USED);
  });

  test('are named if only the laptop has them, and no part of a value is', async () => {
    const root = folderWith({
      '.env':
        '\uFEFFMAIL_URL=smtp://x\r\n# OLD=1\r\nEMPTY=\r\nKEY="-----BEGIN\r\nMIIB=AQAB\r\n-----END"\r\nREGION=eu\r\n',
      '.env.test': 'POOL_SIZE=2\n',
    });
    for (const name of ['DATABASE_URL', 'STRIPE_KEY', 'POOL_SIZE', 'UNUSED']) vi.stubEnv(name, 'secret');
    onTestFinished(() => vi.unstubAllEnvs());
    const missing = await missingVariablesOf({
      root,
      used: USED.split(' '),
      covered: ['STRIPE_KEY', 'REGION'],
      files: ['.env.test'],
      stayingFiles: ['.env', '.env/', '.env.gone'],
    });
    expect(describeMissingVariables(missing)).toEqual([
      'The project uses DATABASE_URL from your environment, which stays here (--env DATABASE_URL sends it).',
      'The project has KEY, MAIL_URL in .env, which stays here (--include-env sends it).',
    ]);
  });
});
