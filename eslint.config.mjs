import js from '@eslint/js';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import ts from 'typescript-eslint';

// Which folder may import which is in build/layers.mjs.
const syntax = (selector, message) => ({ selector, message });

const CLEVER_LINES = [
  syntax('AssignmentExpression[left.type="ArrayPattern"][right.type="ArrayExpression"]', 'Assign one value a line.'),
  syntax('VariableDeclarator[id.type="ArrayPattern"][init.type="ArrayExpression"]', 'Declare one value a line.'),
  syntax('SequenceExpression', 'Write one statement a line.'),
];
const HOST_KIND = syntax(
  'BinaryExpression[right.value="cloud"]',
  'Ask the host’s driver or `hostFacts`, not whether it is a cloud.',
);
const OWN_TIME = [
  syntax(
    'MemberExpression[object.name=/^(Date|performance)$/][property.name="now"]',
    'Ask the clock that is passed in.',
  ),
  syntax('CallExpression[callee.name=/^set(Timeout|Interval)$/]', 'Use a timer of the clock that is passed in.'),
];
const forbidSyntax = (...rules) => ({ 'no-restricted-syntax': ['error', ...CLEVER_LINES, ...rules] });

export default ts.config(
  { ignores: ['dist', 'release', '.cache', '**/node_modules'] },
  js.configs.recommended,
  { files: ['**/*.{mjs,cjs}'], languageOptions: { globals: globals.node } },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error', ...forbidSyntax(HOST_KIND) },
  },
  { files: ['electron/hosts/**/*.ts', 'shared/model/host.ts'], rules: forbidSyntax() },
  {
    files: ['electron/{guard,remote/warden}/**/*.ts', 'shared/rules/**/*.ts'],
    rules: forbidSyntax(HOST_KIND, ...OWN_TIME),
  },
  {
    files: ['{electron,shared}/**/*.ts'],
    rules: {
      'no-restricted-properties': [
        'error',
        ...['with', 'toSorted', 'toReversed', 'toSpliced'].map((property) => ({
          property,
          message: 'A host’s Node 18 lacks this.',
        })),
      ],
    },
  },
  { files: ['renderer/**'], extends: [reactHooks.configs.flat.recommended] },
);
