import { baseName } from '../model/repo-path';

/**
 * What stays behind in a plain folder or a repo with no commit, as gitignore patterns. Only what a tool makes again by
 * itself is listed: a folder called `build`, `dist` or `env` may be somebody's work.
 */
export const GENERATED_PATTERNS = [
  'node_modules/',
  'bower_components/',
  '.pnpm-store/',
  '.next/',
  '.nuxt/',
  '.svelte-kit/',
  '.turbo/',
  '.parcel-cache/',
  '.venv/',
  'venv/',
  '__pycache__/',
  '.tox/',
  '.nox/',
  '.mypy_cache/',
  '.pytest_cache/',
  '.ruff_cache/',
  '.gradle/',
  '.dart_tool/',
  '.terraform/',
  '.direnv/',
  '.DS_Store',
  'Thumbs.db',
];

/** A folder's `path` ends with a slash. */
export const isGenerated = (path: string): boolean =>
  GENERATED_PATTERNS.includes(path.endsWith('/') ? `${baseName(path.slice(0, -1))}/` : baseName(path));
