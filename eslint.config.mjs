import js from '@eslint/js';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import ts from 'typescript-eslint';

/** What each folder of electron/ may import, besides itself and shared/. */
const LAYERS = {
  system: [],
  wire: ['system'],
  git: ['system'],
  agents: ['system', 'git'],
  ssh: ['system', 'wire'],
  backends: ['system', 'wire', 'ssh'],
  keeper: ['system', 'wire', 'git', 'agents'],
  power: ['system'],
  engine: ['system', 'wire', 'git', 'agents', 'ssh', 'backends', 'power'],
  app: ['system', 'ssh', 'engine'],
  cli: ['system', 'ssh', 'engine', 'app'],
  main: ['system', 'ssh', 'engine', 'app'],
  preload: [],
};

const ELECTRON = { regex: '^electron$', message: 'Only main/ and preload/ import electron.' };
const forbid = (...patterns) => ({ 'no-restricted-imports': ['error', { patterns }] });

const layerRules = Object.entries(LAYERS).map(([layer, allowed]) => {
  const others = [...Object.keys(LAYERS), 'renderer'].filter((name) => name !== layer && !allowed.includes(name));
  const upwards = {
    regex: `^(\\.\\./)+(${others.join('|')})/`,
    message: `${layer}/ may import only shared/ and: ${allowed.join(', ')}.`,
  };
  return {
    files: [`electron/${layer}/**`],
    rules: layer === 'main' || layer === 'preload' ? forbid(upwards) : forbid(upwards, ELECTRON),
  };
});

export default ts.config(
  { ignores: ['dist', 'release', '.cache', '**/node_modules'] },
  js.configs.recommended,
  { files: ['**/*.{mjs,cjs}'], languageOptions: { globals: globals.node } },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  {
    files: ['shared/**'],
    rules: forbid(ELECTRON, {
      regex: '^(node:|\\.\\./)',
      message: 'shared/ is pure, and imports nothing from outside itself.',
    }),
  },
  {
    files: ['renderer/**'],
    extends: [reactHooks.configs.flat.recommended],
    rules: forbid(ELECTRON, {
      regex: '^(node:|(\\.\\./)+(electron|build|tests)/)',
      message: 'The renderer imports only shared/.',
    }),
  },
  ...layerRules,
);
