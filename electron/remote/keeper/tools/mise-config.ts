import { stringify } from 'smol-toml';
import { MISE_FILES } from '../../../../shared/model/project-folder';
import type { WantedTool } from '../../../../shared/rules/wanted-tools';

export interface MiseChoices {
  repo: string;
  wanted: WantedTool[];
  missing: WantedTool[];
  /** The sandbox has these in the right version for every folder, so mise leaves them alone. */
  skipped: string[];
  /** nvm's setting for where Node comes from. */
  nodeMirror: string | undefined;
}

const isMisesOwn = (file: string): boolean => file === '.tool-versions' || MISE_FILES.includes(file);

/** The sandbox's own settings for mise. They are a file, so that they hold where a program is given few variables. */
export function miseConfig({ repo, wanted, missing, skipped, nodeMirror }: MiseChoices): string {
  const isOldYarn = wanted.find(({ name }) => name === 'yarn')?.version.split('.')[0] === '1';
  const inOtherFiles = wanted.filter(({ name, file }) => file && !isMisesOwn(file) && !skipped.includes(name));
  const forLockfiles = missing.filter(({ file }) => file === undefined);
  return stringify({
    // From the registries, which a restricted network is likelier to allow than GitHub.
    tool_alias: {
      pnpm: 'npm:pnpm',
      yarn: isOldYarn ? 'npm:yarn' : 'npm:@yarnpkg/cli-dist',
      bun: 'npm:bun[npm_args=--ignore-scripts=false]',
      npm: 'npm:npm',
      poetry: 'pypi:poetry',
    },
    tools: Object.fromEntries(forLockfiles.reverse().map(({ name, version }) => [name, version])),
    settings: {
      trusted_config_paths: [repo],
      idiomatic_version_file_enable_tools: [...new Set(inOtherFiles.map(({ name }) => name))],
      disable_tools: skipped,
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
