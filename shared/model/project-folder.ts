/** A folder of a repo that has a lockfile, or a file that names tool versions. */
export interface ProjectFolder {
  /** From the repo's root, which is ''. */
  path: string;
  has(file: string): boolean;
  /** The beginning of one of its files. */
  text(file: string): string | undefined;
  /** One of its JSON or TOML files. Undefined if it is missing or broken. */
  data(file: string): unknown;
}

export const JS_LOCKFILES = {
  pnpm: ['pnpm-lock.yaml'],
  yarn: ['yarn.lock'],
  bun: ['bun.lock', 'bun.lockb'],
  npm: ['package-lock.json', 'npm-shrinkwrap.json'],
};

/** Of two that name one tool, the first counts. */
export const MISE_FILES = [
  ...['mise.local.toml', '.mise.local.toml', 'mise.toml', '.mise.toml'],
  ...['mise/config.toml', '.mise/config.toml', '.config/mise.toml', '.config/mise/config.toml'],
];

/** The files that make a folder a project's, and decide what a set-up installs. */
export const SETUP_FILES = [
  ...Object.values(JS_LOCKFILES).flat(),
  ...['uv.lock', 'poetry.lock', 'Cargo.lock', 'go.sum', 'Gemfile.lock', 'composer.lock'],
  ...MISE_FILES,
  ...['.tool-versions', '.nvmrc', '.node-version', '.python-version', 'rust-toolchain.toml', 'rust-toolchain'],
];

/** What a project's folder says about its workspace and its package manager. */
export const MANIFESTS = ['package.json', 'pnpm-workspace.yaml', '.yarnrc.yml', 'pyproject.toml', 'Cargo.toml'];
