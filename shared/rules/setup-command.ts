import { shellQuote } from '../text/shell-quote';

export interface RepoTraits {
  has(file: string): boolean;
  /** The `packageManager` field of package.json. */
  packageManager?: string;
  /** The contents of .nvmrc or .node-version. */
  nodeVersion?: string;
}

export interface SetupCommand {
  /** For the preview. */
  summary: string;
  script: string;
}

const JS_LOCKFILES = {
  pnpm: ['pnpm-lock.yaml'],
  yarn: ['yarn.lock'],
  bun: ['bun.lock', 'bun.lockb'],
  npm: ['package-lock.json', 'npm-shrinkwrap.json'],
};
type JsManager = keyof typeof JS_LOCKFILES;

const OTHER_LOCKFILES = {
  'uv.lock': 'uv sync --frozen',
  'poetry.lock': 'poetry install --no-interaction',
  'Cargo.lock': 'cargo fetch --locked',
  'go.sum': 'go mod download',
  'Gemfile.lock': 'env BUNDLE_PATH="$HOME/.bundle/gems" bundle install',
  'composer.lock': 'composer install --no-interaction',
};

/** The files that decide what a set-up installs. */
export const LOCKFILES = [...Object.values(JS_LOCKFILES).flat(), ...Object.keys(OTHER_LOCKFILES), 'requirements.txt'];

/** Takes Node from its makers' downloads, or the mirror that nvm would use, unless the host's own is the right one. */
function nodeStep(file: string): SetupCommand[] {
  const wanted = file.replace(/#.*/g, '').trim().toLowerCase();
  const version = /^v?(\d+(?:\.\d+){0,2})$/.exec(wanted)?.[1];
  const codename = /^lts\/([a-z]+|\*)$/.exec(wanted)?.[1];
  if (!version && !codename) return [];
  const isWantedLts = codename === '*' ? '$10 != "-"' : `tolower($10) == "${codename ?? ''}"`;
  const isWanted = version ? `index($1 ".", "v${version}.") == 1` : isWantedLts;
  const script = [
    `case "$(node -v)." in v${version ?? 'none'}.*) ;; *)`,
    '  mirror=${NVM_NODEJS_ORG_MIRROR:-https://nodejs.org/dist}',
    `  version=$(curl -fsSL "$mirror/index.tab" | awk ${shellQuote(`NR > 1 && ${isWanted} && !found++ { print $1 }`)})`,
    `  [ -n "$version" ] || { echo "Found no Node ${wanted} at $mirror." >&2; exit 1; }`,
    '  file=node-$version-$(node -p "process.platform + \'-\' + process.arch").tar.gz',
    '  mkdir -p "$HOME/.local"',
    '  (cd "$(mktemp -d)" && curl -fsSLO "$mirror/$version/$file" &&',
    '    curl -fsSL "$mirror/$version/SHASUMS256.txt" | grep " $file$" | sha256sum -c - >/dev/null &&',
    '    tar -xzf "$file" -C "$HOME/.local" --strip-components 1)',
    '  hash -r',
    'esac',
  ];
  return [{ summary: `Node ${wanted}`, script: script.join('\n') }];
}

function jsStep(repo: RepoTraits): SetupCommand[] {
  const [, named, version] = /^(pnpm|yarn|bun|npm)@(\d+\.\d+\.\d+(?:-[\w.]+)?)/.exec(repo.packageManager ?? '') ?? [];
  const isLocked = (name: JsManager): boolean => JS_LOCKFILES[name].some((file) => repo.has(file));
  const manager = (named as JsManager | undefined) ?? (Object.keys(JS_LOCKFILES) as JsManager[]).find(isLocked);
  if (!manager || !isLocked(manager)) return [];

  const isNewYarn = manager === 'yarn' && (version ? !version.startsWith('1.') : repo.has('.yarnrc.yml'));
  const install =
    manager === 'npm' ? 'npm ci' : `${manager} install ${isNewYarn ? '--immutable' : '--frozen-lockfile'}`;
  // The version is asked for outside the repo, where a manager would act on `packageManager` instead of answering.
  const isThere = version
    ? `[ "$(cd / && ${manager} --version 2>/dev/null)" = ${version} ]`
    : `command -v ${manager} >/dev/null`;
  const fetch = `npm install --global --no-audit --no-fund ${isNewYarn ? '@yarnpkg/cli-dist' : manager}${version ? `@${version}` : ''}`;
  return [
    {
      summary: version ? `${install} (${manager} ${version})` : install,
      script: `${isThere} || { ${fetch}; hash -r; }\nCI=1 ${install}`,
    },
  ];
}

/** The set-up that a repo's lockfiles call for. */
export function detectSetup(repo: RepoTraits): SetupCommand | null {
  const others = Object.entries(OTHER_LOCKFILES).filter(([file]) => repo.has(file));
  const steps = [
    ...nodeStep(repo.nodeVersion ?? ''),
    ...jsStep(repo),
    ...others.map(([, command]) => ({ summary: command, script: command })),
  ];
  return steps.length > 0
    ? { summary: steps.map((step) => step.summary).join('; '), script: steps.map((step) => step.script).join('\n') }
    : null;
}
