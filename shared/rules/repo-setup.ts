import * as z from 'zod';
import { JS_LOCKFILES, MISE_FILES, type ProjectFolder, SETUP_FILES } from '../model/project-folder';
import { isWithin } from '../model/repo-path';
import { shellQuote } from '../text/shell-quote';
import { programsOf, toolsNamedIn, type WantedTool } from './wanted-tools';
import { isMemberOf, MEMBER_PATTERNS } from './workspaces';

export interface SetupCommand {
  /** For the preview. */
  summary: string;
  /** The sandbox installs the repo's tools, and then runs this. */
  script: string;
  /** The programs that those tools bring. */
  installs: string[];
}

/** What one lockfile calls for. */
interface Step {
  folder: string;
  command: string;
  /** Goes before the command in the script. */
  prefix?: string;
  tools: WantedTool[];
}

const MOST_STEPS = 12;

type JsManager = keyof typeof JS_LOCKFILES;
const JS_MANAGERS = Object.keys(JS_LOCKFILES) as JsManager[];
const isLockedBy = (folder: ProjectFolder, name: JsManager): boolean =>
  JS_LOCKFILES[name].some((file) => folder.has(file));

/** The last pnpm that reads each version of its lockfile. */
const PNPM_BY_LOCKFILE: Partial<Record<string, string>> = { 5: '7', 6: '8', 9: '10' };

function jsStep(folder: ProjectFolder): Step | undefined {
  const field = z.object({ packageManager: z.string() }).safeParse(folder.data('package.json')).data?.packageManager;
  const [, named, pinned] = /^(pnpm|yarn|bun|npm)@(\d+\.\d+\.\d+(?:-[\w.]+)?)/.exec(field ?? '') ?? [];
  const name = (named as JsManager | undefined) ?? JS_MANAGERS.find((each) => isLockedBy(folder, each));
  if (!name || !isLockedBy(folder, name)) return undefined;

  const isNewYarn = name === 'yarn' && (pinned ? !pinned.startsWith('1.') : folder.has('.yarnrc.yml'));
  const lockfileVersion = /^lockfileVersion: ['"]?(\d+)/m.exec(folder.text('pnpm-lock.yaml') ?? '')?.[1] ?? '';
  const usual = {
    pnpm: PNPM_BY_LOCKFILE[lockfileVersion],
    yarn: isNewYarn ? '4' : '1',
    bun: undefined,
    npm: undefined,
  };
  return {
    folder: folder.path,
    command: name === 'npm' ? 'npm ci' : `${name} install ${isNewYarn ? '--immutable' : '--frozen-lockfile'}`,
    prefix: 'CI=1 ',
    tools: [{ name, version: pinned ?? usual[name] ?? 'latest', folder: folder.path, file: pinned && 'package.json' }],
  };
}

const stepFor =
  (lockfile: string, command: string, tool?: [name: string, version: string]) =>
  (folder: ProjectFolder): Step | undefined => {
    const tools = tool ? [{ name: tool[0], version: tool[1], folder: folder.path }] : [];
    return folder.has(lockfile) ? { folder: folder.path, command, tools } : undefined;
  };

const KINDS: { step: (folder: ProjectFolder) => Step | undefined; members?: (root: ProjectFolder) => string[] }[] = [
  { step: jsStep, members: MEMBER_PATTERNS.js },
  { step: stepFor('uv.lock', 'uv sync --frozen', ['uv', 'latest']), members: MEMBER_PATTERNS.uv },
  { step: stepFor('poetry.lock', 'poetry install --no-interaction', ['poetry', 'latest']) },
  { step: stepFor('Cargo.lock', 'cargo fetch --locked', ['rust', 'stable']), members: MEMBER_PATTERNS.cargo },
  { step: stepFor('go.sum', 'go mod download', ['go', 'latest']) },
  { step: stepFor('Gemfile.lock', 'env BUNDLE_PATH="$HOME/.bundle/gems" bundle install') },
  { step: stepFor('composer.lock', 'composer install --no-interaction') },
];

/** A workspace's root installs its members, so their own lockfiles are left alone. */
function stepsOf(folders: ProjectFolder[]): Step[] {
  const steps = folders.flatMap((folder) =>
    KINDS.flatMap(({ step, members }) => {
      const own = step(folder);
      const isMember = own && members && folders.some((root) => step(root) && isMemberOf(root, members(root), folder));
      return own && !isMember ? own : [];
    }),
  );
  return steps.slice(0, MOST_STEPS);
}

/** What the repo's version files name, and then what its lockfiles need besides. */
export function wantedTools(folders: ProjectFolder[]): WantedTool[] {
  const named = folders.flatMap(toolsNamedIn);
  const needed = stepsOf(folders).flatMap(({ tools }) => tools);
  const isSettled = ({ name, folder, file }: WantedTool): boolean =>
    named.some((other) => other.name === name && (file ? other.folder === folder : isWithin(other.folder, folder)));
  return [...named, ...needed.filter((tool) => !isSettled(tool))];
}

/** A repo with mise's own file gets mise itself, for its tasks and variables, and to hear what is wrong with that file. */
export const usesMise = (folders: ProjectFolder[]): boolean =>
  folders.some((folder) => MISE_FILES.some((file) => folder.has(file)));

const inFolder = (text: string, folder: string): string => (folder ? `${text} in ${folder}` : text);

/** The set-up that a repo's files call for. `ownCommand` takes the place of the lockfiles' steps, and still gets the tools. */
export function detectSetup(
  folders: ProjectFolder[],
  ownCommand?: string,
  hookManagers: readonly string[] = [],
): SetupCommand | null {
  const tools = wantedTools(folders);
  const versions = tools.flatMap(({ name, version, folder, file }) =>
    file ? { name: `${name} ${version}`, folder } : [],
  );
  if (usesMise(folders)) versions.unshift({ name: 'mise', folder: '' });
  versions.push(...hookManagers.map((name) => ({ name, folder: '' })));
  const steps = stepsOf(folders);
  const lines = steps.map(({ folder, prefix = '', command }) => {
    return `(cd ${shellQuote(`./${folder}`)} && ${prefix}${command}) || status=$?`;
  });
  const summary = [
    versions.map(({ name, folder }) => inFolder(name, folder)).join(', '),
    ...(ownCommand === undefined ? steps.map(({ command, folder }) => inFolder(command, folder)) : [ownCommand]),
  ].filter(Boolean);
  if (summary.length === 0) return null;
  // The comment makes a change of version a change of the script, which a standby then runs again.
  const comment = versions.length > 0 ? [`# Tools: ${versions.map(({ name }) => name).join(', ')}`] : [];
  return {
    summary: summary.join('; '),
    script: [...comment, ...(ownCommand === undefined ? ['status=0', ...lines, 'exit $status'] : [ownCommand])].join(
      '\n',
    ),
    installs: [
      ...new Set([
        ...(usesMise(folders) ? ['mise'] : []),
        ...tools.flatMap(({ name }) => programsOf(name)),
        ...hookManagers,
      ]),
    ],
  };
}

const SETUP_INPUT = new RegExp(`(?:^|/)(?:${[...SETUP_FILES, 'requirements.txt'].join('|').replaceAll('.', '\\.')})$`);

/** Whether a change to this file of the repo may change what a set-up installs. */
export const isSetupInput = (path: string): boolean => SETUP_INPUT.test(path);
