import { stringify } from 'smol-toml';
import { MISE_FILES } from '../../../../shared/model/project-folder';
import { plainVersion, type WantedTool } from '../../../../shared/rules/wanted-tools';

export interface MiseChoices {
  wanted: WantedTool[];
  missing: WantedTool[];
  /** The sandbox has these in the right version for every folder, so mise leaves them alone. */
  skipped: string[];
  /** nvm's setting for where Node comes from. */
  nodeMirror: string | undefined;
}

const isMisesOwn = (file: string): boolean => file === '.tool-versions' || MISE_FILES.includes(file);

/** Package managers come from the registries, which a restricted network is likelier to allow than GitHub. */
function aliasesFor(wanted: WantedTool[]): Record<string, string> {
  const isOldYarn = wanted.find(({ name }) => name === 'yarn')?.version.split('.')[0] === '1';
  return {
    pnpm: 'npm:pnpm',
    yarn: isOldYarn ? 'npm:yarn' : 'npm:@yarnpkg/cli-dist',
    npm: 'npm:npm',
    poetry: 'pypi:poetry',
  };
}

/** mise has Bun built in, and ignores an alias for it. Bun's package gets its program from an install script. */
function toolEntry(tool: WantedTool): [string, unknown] {
  const { name } = tool;
  const version = plainVersion(tool);
  return name === 'bun' ? ['npm:bun', { version, npm_args: '--ignore-scripts=false' }] : [name, version];
}

/** The sandbox's own settings for mise. They are a file, so that they hold where a program is given few variables. */
export function miseConfig({ wanted, missing, skipped, nodeMirror }: MiseChoices): string {
  const aliases = aliasesFor(wanted);
  const inOtherFiles = wanted.filter(
    ({ name, file }) => file && !isMisesOwn(file) && name !== 'bun' && !skipped.includes(name),
  );
  // mise removes the shims of a tool with an alias unless the tool applies in every folder. The root's Node does too,
  // since mise passes over an .nvmrc that PowerShell has saved as UTF-16.
  const everywhere = missing.filter(
    ({ name, file, folder }) =>
      file === undefined || file === 'package.json' || Object.hasOwn(aliases, name) || (name === 'node' && !folder),
  );
  const respelled = wanted.filter((tool) => plainVersion(tool) !== tool.version);
  return stringify({
    tool_alias: {
      ...aliases,
      node: { versions: Object.fromEntries(respelled.map((tool) => [tool.version, plainVersion(tool)])) },
    },
    tools: Object.fromEntries(everywhere.reverse().map(toolEntry)),
    settings: {
      // The agent can run anything here, and may make a worktree outside the repo.
      trusted_config_paths: ['/'],
      idiomatic_version_file_enable_tools: [...new Set(inOtherFiles.map(({ name }) => name))],
      disable_tools: skipped,
      // A version that could not be installed gives a warning and the sandbox's own, so that hooks and servers still start.
      not_found_auto_install: false,
      disable_update_warning: true,
      use_versions_host_track: false,
      // npm itself, which knows the user's and the host's settings for it.
      npm: { shell_out: true },
      // After a failed download, mise would otherwise spend minutes on a build.
      node: { compile: false, ...(nodeMirror && { mirror_url: nodeMirror.replace(/\/*$/, '/') }) },
      python: { compile: false },
    },
  });
}
