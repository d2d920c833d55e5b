import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { AGENTS, gate, has, scene, until, writeFiles } from '../helpers/index.mjs';
import { commandLineOf } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const WORK = [{ shell: 'echo far > far.txt' }, { say: 'Finished.' }];

test.runIf(IS_THOROUGH).each(AGENTS)(
  '%s: an outage outlasts the idle stop, and an agent that gives up is resumed',
  async (agent) => {
    const s = await scene();
    let fault = { status: 500 };
    s.model.fault = ({ offersTools }) => (offersTools ? fault : undefined);
    const { id } = await s.run(WORK, ['--idle', '1s'], agent);
    const waiting = await s.json(['status']);
    expect(waiting).toMatchObject({
      state: 'running',
      agentState: 'working',
      retry: { reason: expect.stringMatching(/500/) },
    });
    expect(Date.parse(waiting.retry.next)).toBeGreaterThan(Date.parse(waiting.retry.since));

    // A failure inside a stream reaches the agent, which tries a few times by itself.
    fault = { breaks: true };
    await until('the agent has been given the failure', () => /Overloaded/.test(s.host.stateOf(id).retry?.reason));
    if (agent === 'codex')
      await until('it is resumed', () => JSON.stringify(s.model.calls.at(-1).body).includes('ended your turn'));
    fault = undefined;
    expect(await s.json(['wait'])).toMatchObject({ agentState: 'done', retry: null, summary: 'Finished.' });
  },
);

test.runIf(IS_THOROUGH)(
  'Codex’s reasoning, encrypted for one account, is no obstacle going or coming home',
  async () => {
    const s = await scene();
    s.model.scripts.default = [{ say: 'Ready.', thinks: true }, ...WORK.map((step) => ({ ...step, thinks: true }))];
    await s.laptop.startAgent('codex', s.repo, 'Get ready.').done;
    const { sessionId, summary } = await s.handOffAndWait();
    expect([summary, (await s.lidhop(['logs'])).stdout]).toEqual([
      'Finished.',
      expect.stringContaining('another account'),
    ]);
    await s.json(['back']);
    const { text, body } = await s.resumeHere('codex', sessionId);
    expect([text, body.input.filter(({ type }) => type === 'reasoning').length]).toEqual([
      expect.stringContaining('Finished.'),
      1,
    ]);

    s.model.scripts.default.push({ say: 'Back here.' }, { say: 'Finished again.', thinks: true });
    await s.handOffAndWait();
    await s.json(['back']);
    expect((await s.resumeHere('codex', sessionId)).text).toContain('Finished.');
  },
);

test('Claude Code goes on under another account, fetches under an allowlist, and waits for its subagent', async () => {
  const s = await scene();
  let fetches = 0;
  const site = createServer((socket) => {
    fetches++;
    socket.destroy();
  });
  await once(site.listen(0, '192.88.100.1'), 'listening');
  onTestFinished(() => void site.close());
  const address = `public.example.test:${site.address().port}`;
  const helper = gate();
  s.model.scripts.helper = [{ shell: 'sleep 8; touch helped', hold: helper.promise }, { say: 'Helped.' }];
  await s.finishedSession('claude', [
    { tool: 'WebFetch', input: { url: `https://${address}/`, prompt: 'Read it.' } },
    { tool: 'Agent', input: { description: 'Help', prompt: 'script:helper', run_in_background: true } },
    { say: 'It runs on.' },
  ]);
  // The usual ten minutes, made short enough to be seen.
  writeFiles(s.repo, { '.claude/settings.json': '{ "env": { "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "1" } }' });
  const { stdout, stderr } = await s.lidhop(['handoff', '--yes', '--network', 'allowlist', '--allow', address]);
  const [id] = s.host.sandboxIds();
  for (const text of [stdout + stderr, commandLineOf(s.host.agentOf(id))])
    expect(text).toContain('--allow-account-switch');
  helper.open();
  await s.untilDone(id);
  expect([fetches > 0, has(s.host.sandboxFolder(id), 'box/repo/helped')]).toEqual([true, true]);
});
