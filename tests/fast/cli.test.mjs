import { mkdtempSync, readdirSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../electron/cli/commands';
import { createProgram, FIRST_STEPS } from '../../electron/cli/program';
import { lastLogLines, log } from '../../electron/store/log';
import { parsePs, psCommand, startTimeOf } from '../../electron/system/processes';
import { DEFAULT_TERMS } from '../../shared/model/terms';
import { narrowerOf, requireWithinGrant } from '../../shared/rules/agent-grant';
import { withoutSecrets } from '../../shared/text/secrets';

function commands() {
  const program = createProgram(false);
  const under = (parent) =>
    parent.commands.flatMap((child) =>
      parent.createHelp().visibleCommands(parent).includes(child) ? [child, ...under(child)] : [],
    );
  return { program, all: under(program) };
}

test('docs/cli.md is what the commands say of themselves (`npm run test:fast -- cli -u` rewrites it)', async () => {
  const { program, all } = commands();
  const section = (command) => {
    const help = command.createHelp();
    const flags = help.visibleOptions(command).filter(({ long }) => !['--json', '--help'].includes(long));
    const examples = command.parent.parent ? [] : COMMANDS[program.commands.indexOf(command)].examples;
    return [
      `${command.parent.parent ? '###' : '##'} \`${help.commandUsage(command).replace(/ \[(options|command)]/g, '')}\``,
      `${command.description().replace(/^./, (first) => first.toUpperCase())}.`,
      flags.map(({ flags, description }) => `- \`${flags}\`: ${description}`).join('\n'),
      examples.length > 0 && `\`\`\`sh\n${examples.map((line) => `lidhop ${line}`).join('\n')}\n\`\`\``,
    ];
  };
  const parts = [
    '# Commands',
    'Generated from `--help`. Every command takes `--json`; see [Settings and scripts](reference.md#scripts).',
    ...all.flatMap(section),
  ];
  const filepath = join(import.meta.dirname, '../../docs/cli.md');
  const page = await format(parts.filter(Boolean).join('\n\n'), { ...(await resolveConfig(filepath)), filepath });
  await expect(page).toMatchFileSnapshot(filepath);
});

const EXAMPLES = [...FIRST_STEPS, ...COMMANDS.flatMap(({ examples = [] }) => examples)];

test.each(EXAMPLES)('the example `lidhop %s` parses', (example) => {
  const { program, all } = commands();
  const ran = [];
  for (const command of all)
    command.action(() => {
      ran.push(command.name());
    });
  program.parse(example.match(/"[^"]*"|\S+/g), { from: 'user' });
  expect(example.split(' ')).toContain(ran[0]);
});

test('the log rotates, and holds no secret', async () => {
  const home = mkdtempSync(join(tmpdir(), 'log-'));
  for (let line = 0; line < 600; line++) log(home, 'x '.repeat(2000));
  log(home, 'first\nsecond sk-proj-abcdefghijkl');
  const sizes = readdirSync(home).map((name) => statSync(join(home, name)).size < 1_200_000);
  expect([sizes, await lastLogLines(home, 1)]).toEqual([
    [true, true],
    [expect.stringMatching(/first.+second \[removed]$/)],
  ]);
  expect(withoutSecrets(`https://me:pw@a.test/?token=abc Bearer xyz ghp_${'a'.repeat(40)}`)).toBe(
    'https://[removed]@a.test/?token=[removed] Bearer [removed] [removed]',
  );
});

test('an agent that hands itself off gets the narrower of the last handoff’s terms and the defaults', () => {
  const lastHandoff = { ...DEFAULT_TERMS, includeEnv: true, budget: null, env: ['TOKEN'], network: 'allowlist' };
  expect(narrowerOf(lastHandoff, { ...DEFAULT_TERMS, allow: ['db:5432'] })).toEqual({
    ...DEFAULT_TERMS,
    network: 'allowlist',
  });
  const grant = { host: 'box', terms: { ...DEFAULT_TERMS, budget: null } };
  const host = { name: 'other', usdPerHour: 0, isolation: 'bubblewrap' };
  expect(() => requireWithinGrant(grant, host, 60_000)).not.toThrow();
  expect(() => requireWithinGrant(grant, { ...host, isolation: 'none' })).toThrow('does not isolate');
  expect(() => requireWithinGrant(grant, host, grant.terms.deadline + 1)).toThrow('at most 1h');
});

test('Windows is asked for processes in the columns of ps, with no quote for its command line to mangle', () => {
  const command = psCommand(42, 'win32').join(' ');
  expect([command.includes('ProcessId=42'), command.includes('"')]).toEqual([true, false]);
  const [info] = parsePs('42 7 R Fri Dec 4 09:05:00 2026\r\n');
  expect([info.parent, startTimeOf(info)]).toEqual([7, Date.UTC(2026, 11, 4, 9, 5)]);
});
