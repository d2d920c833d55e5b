// The tools that a repo's version files name. mise reads these files itself; this is to show them, and to skip what is there.
import * as z from 'zod';
import { MISE_FILES, type ProjectFolder } from '../model/project-folder';

export interface WantedTool {
  /** As mise names it. */
  name: string;
  version: string;
  /** It applies in this folder of the repo, and below. */
  folder: string;
  /** The file that names it. Without one, a lockfile needs the tool, and any version that is there will do. */
  file?: string;
}

const MISE_NAMES: Partial<Record<string, string>> = { nodejs: 'node', golang: 'go' };
/** The first is the one that tells the version. */
const PROGRAMS: Partial<Record<string, string[]>> = {
  node: ['node', 'npm', 'npx'],
  python: ['python3', 'python', 'pip3', 'pip'],
  rust: ['rustc', 'cargo', 'rustup'],
  ruby: ['ruby', 'gem', 'bundle'],
  java: ['java', 'javac'],
  go: ['go', 'gofmt'],
  uv: ['uv', 'uvx'],
  bun: ['bun', 'bunx'],
  maven: ['mvn'],
  'github-cli': ['gh'],
  ripgrep: ['rg'],
};

/** `npm:prettier` and `aqua:astral-sh/ruff` are named after their last part. */
export const programsOf = (name: string): string[] => PROGRAMS[name] ?? [name.replace(/^.*[:/]/, '')];

const oneVersion = z.union([z.string(), z.object({ version: z.string() }).transform(({ version }) => version)]);
const versionsSchema = z.union([oneVersion.transform((version) => [version]), z.array(oneVersion)]).catch([]);
const miseSchema = z.object({ tools: z.record(z.string(), versionsSchema) });
const toolchainSchema = z.object({ toolchain: z.object({ channel: z.string() }) });

const linesOf = (text = ''): string[][] =>
  text
    .split(/[\r\n]+/)
    .map((line) => line.replace(/#.*/, '').trim())
    .filter(Boolean)
    .map((line) => line.split(/\s+/));

type Named = [name: string, versions: string[]];

/** Each file's tools, beginning with the file that mise puts first. */
function namedIn(folder: ProjectFolder): [file: string, tools: Named[]][] {
  const words = (file: string, pattern: RegExp): string[] =>
    linesOf(folder.text(file))
      .flat()
      .filter((word) => pattern.test(word));
  const channel = (file: string): string[] => {
    const inTable = toolchainSchema.safeParse(folder.data(file)).data?.toolchain.channel;
    return inTable ? [inTable] : words(file, /^(?:\d|stable|beta|nightly)/).slice(0, 1);
  };
  const node = /^(?:v?\d[\d.x]*|lts(?:\/.+)?|node|latest|stable)$/i;
  return [
    ...MISE_FILES.map((file): [string, Named[]] => [
      file,
      Object.entries(miseSchema.safeParse(folder.data(file)).data?.tools ?? {}),
    ]),
    ['.tool-versions', linesOf(folder.text('.tool-versions')).map(([name = '', ...versions]) => [name, versions])],
    ['.nvmrc', [['node', words('.nvmrc', node).slice(0, 1)]]],
    ['.node-version', [['node', words('.node-version', node).slice(0, 1)]]],
    // pyenv also keeps the name of a virtual environment there.
    ['.python-version', [['python', words('.python-version', /^(?:pypy)?\d/)]]],
    ['rust-toolchain.toml', [['rust', channel('rust-toolchain.toml')]]],
    ['rust-toolchain', [['rust', channel('rust-toolchain')]]],
  ];
}

/** Names and versions end up in a script's comment and in the preview. */
const isPlain = (word: string): boolean => /^[\w@][\w@:/.+*-]{0,99}$/.test(word);

export function toolsNamedIn(folder: ProjectFolder): WantedTool[] {
  const byName = new Map<string, WantedTool[]>();
  for (const [file, tools] of namedIn(folder)) {
    for (const [spelling, versions] of tools) {
      const name = MISE_NAMES[spelling] ?? spelling;
      if (byName.has(name) || versions.length === 0 || !isPlain(name)) continue;
      const wanted = versions.filter((version) => isPlain(version) && version !== 'system');
      byName.set(
        name,
        wanted.map((version) => ({ name, version: version.replace(/^v(?=\d)/i, ''), folder: folder.path, file })),
      );
    }
  }
  return [...byName.values()].flat();
}

/** nvm takes spellings of a version that mise doesn't: `20.x`, `lts/Iron`, and `node` or `stable` for the latest. */
export function plainVersion({ name, version }: WantedTool): string {
  if (name !== 'node') return version;
  const lowerCase = version.toLowerCase();
  return ['node', 'stable'].includes(lowerCase) ? 'latest' : lowerCase.replace(/(?:\.x)+$/, '');
}

/** Whether a tool in the version `present` is what is wanted. `20` takes any 20.x.y. */
export function isSatisfiedBy(tool: WantedTool, present: string): boolean {
  const version = plainVersion(tool);
  return tool.file === undefined || version === 'latest' || `${present}.`.startsWith(`${version}.`);
}
