// The types and the bundler let through many a call that the oldest Node of a host lacks.
import { expect, test } from 'vitest';
import { blocker, changeJson, ECHO_SERVER, hooksOn, writeScripts } from '../helpers/claude-setup.mjs';
import { scene, until, writeFiles } from '../helpers/index.mjs';
import { COUNTED, countBytes, PUBLIC, sendTo, tcpServer } from '../helpers/network.mjs';
import { forwardPort } from '../helpers/ports.mjs';
import { AGENTS_BIN, IS_THOROUGH, LAB, PROGRAMS } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  'a host with Node 18.15 runs both agents, with hooks, a server, the network and ports',
  async () => {
    const s = await scene({ isBare: true, files: { 'server.cjs': ECHO_SERVER } });
    const host = await s.newHost({ env: { PATH: `${PROGRAMS}/oldest-node/bin:${AGENTS_BIN}:${LAB}/bin` } });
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
