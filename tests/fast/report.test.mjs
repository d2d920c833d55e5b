import { mkdtempSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createEngine } from '../../electron/engine/create-engine';
import { makeReport } from '../../electron/engine/setup/report';
import { debugLogFile } from '../../electron/remote/paths';
import { changeHosts } from '../../electron/store/hosts';
import { storeKey } from '../../electron/store/keys';
import { logIgnored } from '../../electron/system/debug-log';
import { appendLine } from '../../electron/system/log-file';
import { LidhopError } from '../../shared/model/errors';
import { parseHost } from '../../shared/rules/host-form';
import { FakeHost, KEY } from './support/host.mjs';
import { FakeTime } from './support/time.mjs';

// The report asks each agent's program for its version.
vi.mock('../../electron/system/run', async (original) => ({ ...(await original()), outputOf: async () => '2.50.0' }));

test('the report has the debug logs of the laptop and of each host that answers, without what is private', async () => {
  const clock = new FakeTime().newClock();
  const server = new FakeHost(clock);
  const home = mkdtempSync(join(tmpdir(), 'report-'));
  const connections = [];
  async function openGate({ host }) {
    connections.push(host.name);
    if (host.name !== 'up') throw new LidhopError('host_unreachable', 'It is down.');
    return server.openPipe();
  }
  const engine = createEngine({}, { home, clock, openGate });
  const hosts = ['up', 'down'].map((name) => parseHost({ name, destination: `me@${name}.test` }));
  await changeHosts(home, (list) => ({ ...list, default: 'up', hosts }));
  await storeKey(home, 'claude', KEY, { status: 'working', problem: null });

  logIgnored('tidy up')(new Error(`${homedir()}/shop, me@down.test, ${KEY.key}`));
  appendLine(debugLogFile(server.folder), `Could not call ${KEY.baseUrl} with ${KEY.key}`);
  const report = await makeReport(engine);
  engine.hosts.close();

  expect(report.debugLog).toContainEqual(expect.stringContaining('Could not tidy up: ~/shop, down, [key]'));
  expect(report.hostDebugLogs).toEqual([
    { name: 'up', lines: [expect.stringContaining('Could not call [base URL] with [key]')] },
    { name: 'down', lines: null },
    { name: 'local', lines: null },
  ]);
  expect(connections.sort()).toEqual(['down', 'local', 'up']);
});
