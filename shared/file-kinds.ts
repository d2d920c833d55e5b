import type { LeftBehind } from './manifest';
import { baseName } from './repo-path';

const TEMPLATE = /\.(?:example|sample|template|tmpl|tpl|dist|defaults|schema)(?:\.|$)/i;

export function isEnvFile(path: string): boolean {
  const name = baseName(path);
  return /^\.env(?:$|[._-])/i.test(name) && !TEMPLATE.test(name);
}

const RUNS_CODE = [
  /(?:^|\/)\.claude\/(?:settings[^/]*\.json$|hooks\/|skills\/|commands\/|agents\/)/,
  /(?:^|\/)\.(?:codex|husky|githooks|devcontainer|direnv)\//,
  /(?:^|\/)\.(?:vscode|zed|cursor)\/(?:tasks|settings|launch|mcp|hooks)\.json$/,
  /(?:^|\/)\.idea\/(?:runconfigurations\/|workspace\.xml$)/,
  /(?:^|\/)\.?(?:mcp\.json|envrc|mise\.toml|lefthook\.ya?ml|pre-commit-config\.yaml|lidhop\.json|nvim\.lua|exrc)$/,
];

/** Files that an agent, editor or shell acts on without the user running anything. */
export function runsCodeOnLaptop(path: string): boolean {
  return RUNS_CODE.some((pattern) => pattern.test(path.toLowerCase()));
}

export const STAYS_BEHIND_REASONS: Record<LeftBehind['reason'] | 'ignored', string> = {
  env: '.env file (--include-env sends it)',
  'committed-env': '.env file: the sandbox gets the committed version, not your copy',
  large: 'untracked and over the size limit (--include sends it)',
  'unsafe-name': 'git cannot store this name',
  'special-file': 'not a regular file',
  secret: 'new, and looks like a secret',
  ignored: 'ignored by git (--include sends it)',
};
