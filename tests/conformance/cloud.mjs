import { onTestFinished } from 'vitest';
import { E2B_KEY } from '../doubles/cloud/e2b.mjs';
import { startDouble } from '../helpers/clouds.mjs';
import { ACCOUNT } from '../lab/places.mjs';

/**
 * A cloud back end: the provider's double, or the real account that LIDHOP_TEST_ACCOUNT names. `clientOf(s, secret)`
 * gives `list()` and `remove(vm)` through the provider's own tools, so that the checks don't depend on what Lidhop reports.
 */
export function cloudBackEnd(provider, clientOf) {
  async function add(s) {
    if (!ACCOUNT) await startDouble(s, provider);
    const secret = ACCOUNT?.secret ?? E2B_KEY;
    const client = await clientOf(s, secret);
    // The account's earlier VMs are not this test's, so the checks skip them.
    const before = (await client.list()).map(({ name }) => name);
    await s.json(['host', 'add', 'it', '--provider', provider], { input: secret });
    const vmOf = async (id) =>
      (await client.list()).find(({ name }) => name.endsWith(`-${id}`) && !before.includes(name));
    if (ACCOUNT) {
      onTestFinished(async () => {
        for (const { id, startedBy } of await s.json(['ls']))
          if (startedBy === null) await s.json(['rm', id, '--force']);
      }, 600_000);
    }
    return {
      site: { rule: 'example.org', url: 'http://example.org/' },
      holds: async (id) => (await vmOf(id)) !== undefined,
      isBilled: async (id) => (await vmOf(id)).status === 'running',
      lose: async (id) => client.remove(await vmOf(id)),
    };
  }
  return { provider, isolation: 'vm', isCutOffFromLab: true, add };
}
