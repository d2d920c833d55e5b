import { Sandbox } from 'e2b';
import { cloudBackEnd } from './cloud.mjs';
import { conformance } from './suite.mjs';

function clientOf({ laptop: { env } }, apiKey) {
  const options = { apiKey, apiUrl: env.E2B_API_URL };
  return {
    async list() {
      const pages = Sandbox.list(options);
      const sandboxes = [];
      while (pages.hasNext) sandboxes.push(...(await pages.nextItems()));
      return sandboxes.map(({ sandboxId, metadata, state }) => ({
        sandboxId,
        name: metadata.name ?? '',
        status: state,
      }));
    },
    remove: ({ sandboxId }) => Sandbox.kill(sandboxId, options),
  };
}

// In the usual run, tests/clouds/crashes makes a VM on this double.
conformance({ ...cloudBackEnd('e2b', clientOf), isThoroughOnly: true });
