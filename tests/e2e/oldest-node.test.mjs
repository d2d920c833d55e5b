// The types and the bundler let through many a call that the oldest Node of a host lacks.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { blocker, changeJson, ECHO_SERVER, hooksOn, writeScripts } from '../helpers/claude-setup.mjs';
import { scene, until, writeFiles } from '../helpers/index.mjs';
import { COUNTED, countBytes, PUBLIC, sendTo, tcpServer } from '../helpers/network.mjs';
import { startNtfy } from '../helpers/ntfy.mjs';
import { forwardPort } from '../helpers/ports.mjs';
import { askChoices, DATABASE } from '../helpers/protocols.mjs';
import { AGENTS_BIN, IS_THOROUGH, LAB, PROGRAMS } from '../lab/places.mjs';
import { AWS_KEYS, REGIONS, startPlatforms } from '../lab/platforms.mjs';

const OLDEST_PATH = `${PROGRAMS}/oldest-node/bin:${AGENTS_BIN}:${LAB}/bin`;

test.runIf(IS_THOROUGH)(
  'a host with Node 18.15 runs both agents, with hooks, a server, the network and ports',
  async () => {
    const s = await scene({ isBare: true, files: { 'server.cjs': ECHO_SERVER } });
    const host = await s.newHost({ env: { PATH: OLDEST_PATH } });
    s.laptop.setUp(host);
    writeScripts(s.laptop.home, { 'block.sh': blocker('forbidden') });
    writeFiles(s.laptop.home, {
      '.claude/settings.json': JSON.stringify({ hooks: hooksOn('PreToolUse', '~/block.sh') }),
    });
    changeJson(s.laptop.home, '.claude.json', (state) => {
      state.mcpServers = { mine: { command: 'node', args: ['server.cjs'], env: { WORD: 'old' } } };
    });
    const send = { shell: sendTo(`public.example.test:${await tcpServer(PUBLIC, countBytes)}`) };
    const steps = { claude: [{ tool: 'mcp__mine__echo' }, { shell: 'touch forbidden' }], codex: [] };

    for (const agent of ['claude', 'codex']) {
      await s.run(
        [...steps[agent], send, { shell: `/lidhop/node/bin/node -v > ${agent}.txt` }, { say: 'Done.' }],
        [],
        agent,
      );
      expect((await s.json(['wait'])).agentState).toBe('done');
      const expected = agent === 'claude' ? [COUNTED, 'echo:old', 'no forbidden here'] : [COUNTED];
      for (const text of expected) expect(s.remoteRequests().at(-1).text).toContain(text);
      await s.inSandbox(`node -e "require('http').createServer((_, r) => r.end('up')).listen(4000)" >/dev/null 2>&1 &`);
      await until('it listens', async () => (await s.json(['port'])).length === 1);
      expect(await (await fetch((await forwardPort(s, '4000')).url)).text()).toBe('up');
      await s.json(['back']);
      expect(await s.sh(`cat ${agent}.txt`)).toBe('v18.15.0\n');
    }
  },
);

test.runIf(IS_THOROUGH)('a host with Node 18.15 signs calls for both platforms, and sends notifications', async () => {
  const s = await scene({ isBare: true });
  const platforms = await startPlatforms(join(s.folder, 'platforms'), s.model);
  onTestFinished(platforms.close);
  const { env, files } = platforms.hostOptions;
  s.laptop.setUp(await s.newHost({ env: { ...env, PATH: OLDEST_PATH }, files }));
  const ntfy = await startNtfy(s);
  const { url: topic } = await s.json(['notify', 'add', 'ntfy', ntfy.url]);
  const credentials = Object.entries({ bedrock: AWS_KEYS, vertex: platforms.serviceAccount });
  for (const [place, [name, credential]] of credentials.entries()) {
    await s.json(['key', 'rm', 'claude']);
    await s.json(['key', 'set', 'claude', '--provider', name, '--region', REGIONS[name]], {
      input: JSON.stringify(credential),
    });
    await s.run([askChoices('claude', [DATABASE]), { say: `Through ${name}.` }]);
    await ntfy.press(await ntfy.next(topic, /has a question/, place + 1), '2. SQLite');
    expect((await ntfy.next(topic, /has finished/, place + 1)).message).toContain(`Through ${name}.`);
    expect(s.model.requests.at(-1).key).toBe(name);
    expect((await s.inSandbox('/lidhop/node/bin/node -v')).stdout).toBe('v18.15.0\n');
    await s.json(['back']);
  }
});
