import { until } from '../helpers/index.mjs';
import { ACCOUNT } from '../lab/places.mjs';
import { runOk } from '../lab/processes.mjs';
import { cloudBackEnd } from './cloud.mjs';
import { conformance } from './suite.mjs';

async function clientOf({ laptop: { env } }, secret) {
  if (ACCOUNT) {
    const [user, token] = secret.split(':');
    await runOk('sbx', ['login', '--username', user, '--password-stdin'], { env, input: token });
  }
  const sbx = (...args) => runOk('sbx', ['--cloud', ...args], { env });
  return {
    list: async () => JSON.parse(await sbx('ls', '--json')).sandboxes ?? [],
    remove: ({ id }) =>
      until('it can be removed', () =>
        sbx('rm', '--force', id).then(
          () => true,
          () => false,
        ),
      ),
  };
}

// tests/clouds/billing makes a round trip on this double.
conformance({ ...cloudBackEnd('docker-cloud', clientOf), isThoroughOnly: true });
