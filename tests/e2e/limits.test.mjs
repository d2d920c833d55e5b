import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { AGENTS, CLI, gate, has, read, scene, testUsually, until, usually } from '../helpers/index.mjs';
import { askChoices, DATABASE } from '../helpers/protocols.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const looping = (step) => Array.from({ length: 500 }, () => step);
const stopped = (s, id) => until('the warden has stopped the sandbox', () => s.host.stateOf(id).state === 'stopped');
// 100,000 tokens in and 1,000 out, at each default model's list price.
const USAGE = { input: 100_000, output: 1000 };
const CALL_USD = { claude: 0.42, codex: 0.84 };

describe.each(AGENTS)('%s, with no laptop process alive,', (agent) => {
  testUsually('codex', agent)('is stopped at the deadline while it loops, and its work comes back', async () => {
    const s = await scene();
    const { id } = await s.run(looping({ shell: 'echo lap >> laps.txt; sleep 1' }), ['--deadline', '10m'], agent);
    await until('it has done some work', () => has(s.host.sandboxFolder(id), 'box/repo/laps.txt'));
    await s.json(['back']);
    await s.json(['handoff', '--yes', '--deadline', '12s']);
    await stopped(s, id);
    expect(s.host.stateOf(id)).toMatchObject({ stopReason: 'deadline', agentState: 'interrupted' });

    const laps = read(s.host.sandboxFolder(id), 'box/repo/laps.txt');
    expect((await s.error(['extend', '--by', '1h'])).code).toBe('wrong_state');
    await s.json(['back']);
    expect(read(s.repo, 'laps.txt')).toBe(laps);
  });

  testUsually('claude', agent)('is stopped by its budget, which counts only this handoff', async () => {
    const s = await scene();
    await s.finishedSession(agent, looping({ shell: 'true', usage: USAGE }));
    const { id } = await s.json(['handoff', '--yes', '--budget', String(CALL_USD[agent] * 2.5)]);
    await stopped(s, id);
    const status = await s.json(['status']);
    expect(status).toMatchObject({ stopReason: 'budget', agentState: 'interrupted', cost: { estimated: false } });
    expect([s.remoteRequests().length, status.cost.tokensUsd]).toEqual([3, expect.closeTo(CALL_USD[agent] * 3)]);
    expect((await s.error(['resume'])).code).toBe('budget_spent');
  });
});

test.runIf(IS_THOROUGH)(
  'the idle stop waits for the agent’s background task, and `send` starts the sandbox again',
  async () => {
    const s = await scene({ hostSettings: { usdPerHour: 36 } });
    s.model.scripts.again = [{ say: 'Second.', model: 'claude-unheard-of-9' }];
    const { id } = await s.run(
      [{ shell: 'sleep 8; echo late > late.txt', input: { run_in_background: true } }, { say: 'Started it.' }],
      ['--idle', '1s'],
    );
    await stopped(s, id);
    const idle = await s.json(['status']);
    expect(idle).toMatchObject({ stopReason: 'idle', agentState: 'done', cost: { estimated: false } });
    expect(idle.cost.computeUsd).toBeCloseTo((s.host.stateOf(id).meter.runningMs / 1000) * 0.01, 5);
    expect(read(s.host.sandboxFolder(id), 'box/repo/late.txt')).toBe('late\n');

    await s.json(['send', '--prompt', 'script:again']);
    expect(await s.json(['wait'])).toMatchObject({ summary: 'Second.', cost: { estimated: true } });
    await s.json(['back']);
    expect(read(s.repo, 'late.txt')).toBe('late\n');
  },
);

test.each(usually('claude'))(
  'with no laptop, a choice of %s’s outlives the idle stop, and then goes back to it',
  async (agent) => {
    const s = await scene();
    const steps = [askChoices(agent, [DATABASE]), { say: 'I chose.' }];
    const { id } = await s.run(steps, ['--idle', '1s', '--patience', '10s'], agent);
    await until('it has finished', () => s.host.stateOf(id).summary === 'I chose.');
    expect(s.remoteRequests().at(-1).text).toMatch(/> Which database\?.*Nobody answered in time/s);
    expect(
      s.host
        .stateOf(id)
        .timeline.map(({ text }) => text)
        .join(' '),
    ).toContain('standing idle. Started again, for up to');
  },
);

test.runIf(IS_THOROUGH).each(usually('bubblewrap', ['bubblewrap', 'none']))(
  'pause freezes the processes and the meter (isolation: %s)',
  async (isolation) => {
    const s = await scene({ hostSettings: { usdPerHour: 36, isolation } });
    await s.finishedSession(
      'claude',
      [{ shell: "node -e \"setInterval(() => fs.appendFileSync('ticks', '.'), 20)\"" }],
      { flags: ['--permission-mode', 'default'] },
    );
    await s.sh(`mkdir -p ~/.claude; echo '{"permissions":{"allow":["Bash"]}}' > ~/.claude/settings.json`);
    const { id } = await s.json(['handoff', '--yes']);
    const ticks = () =>
      has(s.host.sandboxFolder(id), 'box/repo/ticks') ? read(s.host.sandboxFolder(id), 'box/repo/ticks').length : 0;
    await until('it ticks', ticks);

    const paused = await s.json(['pause']);
    const frozenAt = ticks();
    await sleep(1000);
    expect(await s.json(['status'])).toMatchObject({ state: 'paused', cost: paused.cost });
    expect((await s.error(['exec', '--', 'true'])).code).toBe('wrong_state');
    expect(ticks()).toBe(frozenAt);

    await s.json(['resume']);
    await until('it ticks again', () => ticks() > frozenAt);

    await s.json(['pause']);
    await s.json(['back']);
    await sleep(200);
    expect(read(s.repo, 'ticks')).toHaveLength(ticks());
  },
);

test.runIf(IS_THOROUGH)(
  'instructions queue while the agent works, and `logs -f` follows them through a cut link',
  async () => {
    const s = await scene();
    const held = gate();
    await s.run([
      { shell: "printf 'a\\033]52;c;AAAA\\007b'" },
      { say: 'One.', hold: held.promise },
      { say: 'Two.' },
      { say: 'Three.' },
    ]);
    const follower = s.laptop.start('node', [CLI, 'logs', '-f'], { cwd: s.repo });
    const prompt = `--it's "$(touch pwned)" \n；`;
    await s.json(['send', `--prompt=${prompt}`]);
    expect((await s.json(['send', '--prompt', 'Last.'])).queued).toBe(2);
    await until('the follower has the first step', () => follower.output().stdout.includes('printf'));
    s.host.cutLinks();
    held.open();

    const { code, stdout } = await follower.done;
    expect([code, stdout.match(/One\.|Two\.|Three\.|Do the task/g)]).toEqual([
      0,
      ['Do the task', 'One.', 'Two.', 'Three.'],
    ]);
    expect(stdout).not.toContain('\x1b');
    expect(s.remoteRequests().at(-1).text).toContain(JSON.stringify(prompt).slice(1, -1));
    expect(await s.json(['stop'])).toMatchObject({ state: 'stopped', stopReason: 'user', agentState: 'done' });
    expect((await s.json(['back'])).files).toEqual([]);
  },
);
