import { makesAgentRunCode } from '../model/agents';
import type { LeftBehind } from '../model/manifest';
import { baseName, isWithin } from '../model/repo-path';

const TEMPLATE = /\.(?:example|sample|template|tmpl|tpl|dist|defaults|schema)(?:\.|$)/i;

export function isEnvFile(path: string): boolean {
  const name = baseName(path);
  return /^\.env(?:$|[._-])/i.test(name) && !TEMPLATE.test(name);
}

/** The paths of the agents that Lidhop runs are in the table of agents. */
const RUNS_CODE = [
  // As a symlink, one of these folders could lead to files with harmless names.
  /(?:^|\/)\.(?:husky|githooks|devcontainer|direnv|vscode|zed|cursor|idea|config|cargo|yarn|gemini)$/,
  /(?:^|\/)\.(?:husky|githooks|devcontainer|direnv)\//,
  /(?:^|\/)\.(?:vscode|zed|cursor)\/(?:tasks|settings|launch|mcp|hooks)\.json$/,
  /(?:^|\/)\.idea\/(?:runconfigurations\/|workspace\.xml$)/,
  /(?:^|\/)\.?(?:mcp\.json|envrc(?:\.[^/]+)?|devcontainer\.json|pre-commit-config\.ya?ml|lidhop\.json)$/,
  // mise reads mise.toml, mise.local.toml and mise.<environment>.toml, hidden or not, and whole folders of settings.
  /(?:^|\/)\.?(?:mise|rtx)(?:\.[^/]+)?\.toml$/,
  /(?:^|\/)(?:\.mise|\.config\/mise|\.?mise-tasks|mise\/(?:conf\.d|tasks))(?:$|\/)|(?:^|\/)mise\/config[^/]*\.toml$/,
  /(?:^|\/)\.?lefthook(?:-local)?(?:\.(?:ya?ml|toml|jsonc?)$|\/)/,
  /(?:^|\/)(?:\.(?:nvim\.lua|nvimrc|exrc|lazy\.lua|dir-locals\.el)|[^/]+\.code-workspace)$/,
  /(?:^|\/)(?:\.gemini\/settings\.json|opencode\.jsonc?|\.cargo\/config(?:\.toml)?|\.yarnrc(?:\.yml)?|\.pnpmfile\.cjs)$/,
];

/**
 * Those of `paths` that an agent, editor, shell or git acts on without the user running anything. `exists` looks in
 * the tree that they belong to, and `hooksFolder` is the repo's core.hooksPath.
 */
export function runCodeOnLaptop(
  paths: readonly string[],
  exists: (path: string) => boolean,
  hooksFolder = '',
): string[] {
  const hooks = hooksFolder.replace(/^\.\/|\/+$/g, '').toLowerCase();
  // git takes any folder that has a HEAD for a bare repo, and obeys its config.
  const isGitConfig = (path: string): boolean => baseName(path) === 'config' && exists(path.replace(/config$/, 'HEAD'));
  return paths.filter((path) => {
    const name = path.toLowerCase();
    const isKnown = makesAgentRunCode(name) || RUNS_CODE.some((pattern) => pattern.test(name));
    return isKnown || isGitConfig(path) || (hooks !== '' && isWithin(hooks, name));
  });
}

export const STAYS_BEHIND_REASONS: Record<LeftBehind['reason'] | 'ignored' | 'generated', string> = {
  env: '.env file (--include-env sends it)',
  'committed-env': '.env file: the sandbox gets the committed version, not your copy',
  large: 'untracked and over the size limit (--include sends it)',
  'unsafe-name': 'git cannot store this name',
  'special-file': 'not a regular file',
  unreadable: 'it can’t be read',
  secret: 'new, and looks like a secret',
  generated: 'installed or generated (--include sends it)',
  ignored: 'ignored by git (--include sends it)',
};
