// Which folder may import which, for dependency-cruiser. Imports of types count too.

const TRUSTED_ON_HOST = ['system', 'wire', 'models', 'forges', 'notify', 'agents', 'remote/[^/]+\\.ts$'];
const FRONT = ['system', 'client', 'engine/index\\.ts$', 'guard/index\\.ts$'];

/** What each folder of electron/ may import, besides itself and shared/. */
const LAYERS = {
  system: [],
  wire: ['system'],
  power: ['system'],
  checkpoint: ['system'],
  models: ['system'],
  forges: ['system'],
  notify: ['system'],
  client: ['system', 'wire'],
  agents: ['system', 'models'],
  store: ['system', 'checkpoint', 'models'],
  hosts: ['system', 'wire', 'models', 'agents', 'store'],
  engine: [
    'system',
    'wire',
    'power',
    'checkpoint',
    'models',
    'forges',
    'notify',
    'client',
    'agents',
    'store',
    'hosts/index\\.ts$',
  ],
  guard: ['system', 'wire', 'power', 'checkpoint', 'agents', 'store', 'hosts/index\\.ts$', 'engine'],
  'remote/isolation': TRUSTED_ON_HOST,
  'remote/warden': [...TRUSTED_ON_HOST, 'remote/isolation'],
  // An image is built under the same network policy as its sandbox runs.
  'remote/gate': [...TRUSTED_ON_HOST, 'remote/isolation', 'remote/warden/(egress-proxy|registries)\\.ts$'],
  // The rule below about git keeps it to the commands that don't need the engine.
  'remote/cli': [...TRUSTED_ON_HOST, 'remote/gate', 'client', 'cli'],
  'remote/keeper': ['system', 'wire', 'checkpoint', 'agents'],
  app: FRONT,
  mcp: FRONT,
  cli: [...FRONT, 'app', 'mcp'],
  main: [...FRONT, 'app'],
  preload: [],
};

/** It is bundled as text. */
const CONTAINERFILE = '^build/Containerfile$';

const inElectron = (name) => `^electron/${name}${name.endsWith('$') ? '' : '/'}`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });

export default {
  forbidden: [
    forbid('no cycles', {}, { circular: true }),
    ...Object.entries(LAYERS).map(([layer, allowed]) =>
      forbid(
        `${layer}/ may not import this`,
        { path: inElectron(layer) },
        { path: '^(electron|renderer|build|tests)/', pathNot: [CONTAINERFILE, ...[layer, ...allowed].map(inElectron)] },
      ),
    ),
    forbid(
      'a new folder of electron/ needs a layer',
      { path: '^electron/', pathNot: [...Object.keys(LAYERS), 'remote/[^/]+\\.ts$'].map(inElectron) },
      {},
    ),
    // A sandbox's .git/config can make git run commands, so nothing that runs outside the sandbox may reach git.
    forbid(
      'trusted code on a host may not reach git or the keeper',
      { path: '^electron/remote/', pathNot: '^electron/remote/(keeper/|main\\.ts$)' },
      { path: ['^electron/(checkpoint|remote/keeper)/', '^node_modules/simple-git/'], reachable: true },
    ),
    forbid(
      'one kind of host may not import another',
      { path: '^electron/hosts/(ssh|local|cloud)/' },
      { path: '^electron/hosts/(ssh|local|cloud)/', pathNot: '^electron/hosts/$1/' },
    ),
    forbid(
      'shared/ imports only itself and three pure libraries',
      { path: '^shared/' },
      { pathNot: '^(shared|node_modules/(zod|marked|ipaddr\\.js))/' },
    ),
    forbid('the renderer imports only shared/', { path: '^renderer/' }, { path: '^(electron|build|tests)/' }),
    forbid('the renderer has no Node', { path: '^renderer/' }, { dependencyTypes: ['core'] }),
    forbid(
      'only main/ and preload/ import electron',
      { pathNot: '^electron/(main|preload)/' },
      { path: '^(node_modules/electron/|electron$)' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
