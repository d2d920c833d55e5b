import { describe, expect, test } from 'vitest';
import { NameTable } from '../../electron/remote/keeper/name-table';
import { isOwnCommand } from '../../electron/remote/keeper/own-calls';
import { answerLookup } from '../../electron/remote/warden/egress-names';
import { routesTo } from '../../electron/remote/warden/egress-route';
import { networkNotes } from '../../electron/remote/warden/network-notes';
import { parseAllowRule } from '../../shared/model/network-policy';

const egress = (mode, ...rules) => ({ mode, rules: rules.map(parseAllowRule), ownAddresses: [] });
const ADDRESSES = {
  'public.test': ['8.8.8.8'],
  'db.corp.test': ['10.0.0.5'],
  'mixed.test': ['8.8.8.8', '10.0.0.5'],
  'here.test': ['127.0.0.1'],
};

function fakeNetwork(proxy) {
  const asked = [];
  const find = async (name, found) => {
    asked.push(name);
    if (!ADDRESSES[name]) throw Object.assign(new Error('not found'), { code: 'ENOTFOUND' });
    return found;
  };
  return {
    asked,
    addressesOf: (name) => find(name, ADDRESSES[name]),
    recordsOf: (name) => find(name, [['text']]),
    proxyFor: async () => proxy,
  };
}

describe('a sandbox’s DNS query', () => {
  test.each([
    [egress('open'), 'A', 'public.test', [], true],
    [egress('open'), 'A', 'missing.test', null, true],
    [egress('open'), 'TXT', 'public.test', [['text']], true],
    [egress('open'), 'TXT', 'vault.internal', [], false],
    [egress('open'), 'A', 'a b', null, false],
    [egress('allowlist', 'public.test:22'), 'A', 'public.test', [], true],
    [egress('allowlist', 'public.test:22'), 'A', 'secret.public.test', [], false],
    [egress('allowlist', 'public.test:22'), 'SRV', 'secret.public.test', [], false],
    [egress('none'), 'A', 'public.test', [], false],
    [egress('none'), 'TXT', 'public.test', [], false],
  ])('%#: %j, %s of %s', async (policy, type, name, answer, isLookedUp) => {
    const network = fakeNetwork();
    expect(await answerLookup(network, policy, type, name)).toEqual(answer);
    expect(network.asked).toEqual(isLookedUp ? [name] : []);
  });

  test('succeeds behind a proxy, for a name that the host can’t resolve', async () => {
    expect(await answerLookup(fakeNetwork(new URL('http://proxy.test')), egress('open'), 'A', 'missing.test')).toEqual(
      [],
    );
  });
});

test.each([
  [egress('open'), 'public.test', 443, ['proxy']],
  [egress('open'), 'unresolved.test', 22, ['proxy']],
  [egress('open'), 'db.corp.test', 443, []],
  [egress('open'), 'mixed.test', 443, []],
  [egress('open'), '169.254.169.254', 80, []],
  [egress('open'), '0xa9fea9fe', 80, []],
  [egress('open'), 'metadata.google.internal', 80, []],
  [egress('open'), 'intranet', 80, []],
  [egress('open', 'intranet'), 'intranet', 80, ['proxy']],
  [egress('open', 'db.corp.test'), 'db.corp.test', 443, ['proxy']],
  [egress('open', 'db.corp.test'), 'db.corp.test', 5432, ['10.0.0.5']],
  [egress('open', 'here.test'), 'here.test', 443, ['127.0.0.1']],
  [egress('allowlist', 'public.test'), 'unresolved.test', 443, []],
])('%#: behind a proxy and under %j, %s:%i goes to %j', async (policy, host, port, expected) => {
  const routes = await routesTo(fakeNetwork(new URL('http://proxy.test')), policy, { host, port, isPlainHttp: false });
  expect(routes.filter(({ isAllowed }) => isAllowed(policy)).map(({ address }) => address ?? 'proxy')).toEqual(
    expected,
  );
});

test('a flood of names forgets those that are not in use, and gives no address to two names', () => {
  const table = new NameTable();
  const [used, unused] = ['used.test', 'unused.test'].map((name) => table.addressOf(name));
  const given = new Set();
  for (let number = 0; number < 140_000; number++) {
    given.add(table.addressOf(`n${number}.test`));
    if (number % 1000 === 0) table.nameAt(used);
    if (number === 20_000) expect(table.nameAt(unused)).toBeUndefined();
  }
  expect([table.nameAt(used), given.has(used)]).toEqual(['used.test', false]);
  expect([...given].filter((address) => !/^198\.1[89]\./.test(address))).toEqual([]);
});

test.each([
  ['/lidhop/agent/2.1.0 -p', 'downloads.claude.ai', true],
  // This is the model's WebFetch.
  ['/lidhop/agent/2.1.0 -p', 'raw.githubusercontent.com', false],
  ['/lidhop/agent-codex/vendor/bin/codex app-server', 'ab.chatgpt.com', true],
  ['curl https://chatgpt.com', 'chatgpt.com', false],
  ['git-remote-https origin https://github.com/openai/plugins.git', 'github.com', true],
  ['git-remote-https origin https://github.com/openai/plugins-of-mine.git', 'github.com', false],
  ["ssh git@github.com git-upload-pack 'anthropics/claude-plugins-official.git'", 'github.com', true],
  ['ssh -T git@github.com', 'github.com', false],
])('`%s` calling %s is an agent’s own call: %s', (command, host, isOwn) => {
  const agents = { claude: { program: '/lidhop/agent/2.1.0' }, codex: { program: '/lidhop/agent-codex/codex.js' } };
  expect(isOwnCommand(command.split(' '), host, agents)).toBe(isOwn);
});

test('the agent is told of another address only where the real one doesn’t work', () => {
  const spec = { isolation: 'bubblewrap', network: { mode: 'allowlist', allow: ['10.0.0.5:5432'] } };
  const forwards = [{ host: '10.0.0.5', port: 5432, address: '127.77.0.1' }];
  expect(networkNotes({ spec, forwards, plainTcp: true }).join()).toMatch(/Any program can connect(?!.*127\.77)/);
  expect(networkNotes({ spec, forwards }).join()).toMatch(/must use the proxy.*connect to 127\.77\.0\.1:5432/);
});
