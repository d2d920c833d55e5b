// Which folders a program needs, going by where it is installed.
import { basename, dirname, join } from 'node:path';
import { isWithin } from '../../../../shared/model/repo-path';
import { exists } from '../../../system/files';
import type { Variables } from '../../login-env';

const BREW_PARTS = ['bin', 'sbin', 'lib', 'libexec', 'include', 'share', 'opt', 'etc', 'Cellar', 'Homebrew'];
/** What a program may need beside its `bin` folder. Anything else there may be its login, or somebody's project. */
const PREFIX_PARTS = ['lib', 'lib64', 'libexec', 'include', 'share', 'ssl', 'pyvenv.cfg', 'conda-meta', 'envs'];
/** A folder with one of these is an unpacked Go, JDK, Maven, Flutter or Google Cloud CLI, and nothing else. */
const WHOLE_KIT = ['pkg/tool', 'lib/modules', 'bin/m2.conf', 'bin/flutter', 'bin/gcloud'];

export interface ToolPlaces {
  home: string;
  nvm: string;
  pyenv: string;
  asdf: string;
  mise: string;
  uv: string;
  rustup: string;
}

export function toolPlaces(home: string, env: Variables): ToolPlaces {
  const at = (variable: string, usual: string): string => env[variable] || join(home, usual);
  return {
    home,
    nvm: at('NVM_DIR', '.nvm'),
    pyenv: at('PYENV_ROOT', '.pyenv'),
    asdf: at('ASDF_DATA_DIR', '.asdf'),
    mise: at('MISE_DATA_DIR', '.local/share/mise'),
    uv: join(home, '.local/share/uv'),
    rustup: at('RUSTUP_HOME', '.rustup'),
  };
}

/** The folders in which version managers keep what they have installed, and no login. */
export function managedFolders({ home, nvm, pyenv, asdf, mise, uv, rustup }: ToolPlaces): string[] {
  return [
    ...[join(nvm, 'versions'), pyenv, asdf, join(mise, 'installs'), join(rustup, 'toolchains')],
    ...['python', 'tools'].map((name) => join(uv, name)),
    ...['.sdkman/candidates', '.rbenv', '.nodenv', '.volta', '.local/share/fnm/node-versions'].map((name) =>
      join(home, name),
    ),
  ];
}

/** `item` is a folder of programs or a program, in the folder `bin`. Some of the paths returned don't exist. */
export async function partsNeededBy(item: string, bin: string, places: ToolPlaces): Promise<string[]> {
  const managed = managedFolders(places).find((folder) => isWithin(folder, item));
  if (managed) return [managed];
  const brew = /^.*?\/\.linuxbrew(?=\/)/.exec(item)?.[0];
  if (brew) return BREW_PARTS.map((part) => join(brew, part));
  const whole = /^(?:\/nix\/store|\/opt\/[^/]+|.*?\/node_modules)(?=\/|$)/.exec(item)?.[0];
  if (whole) return [whole, item];

  const isBin = /^(?:s?bin|condabin)$/.test(basename(bin));
  const prefix = isBin ? dirname(bin) : bin;
  if (prefix === places.home) return [item];
  // ~/.local/share is where programs of every kind keep the user's data.
  const parts = prefix === join(places.home, '.local') ? ['lib', 'libexec', 'include'] : PREFIX_PARTS;
  for (const mark of WHOLE_KIT) if (await exists(join(prefix, mark))) return [prefix, item];
  const isEnvironment = (await exists(join(prefix, 'pyvenv.cfg'))) || (await exists(join(prefix, 'conda-meta')));
  return [isEnvironment ? join(prefix, 'bin') : item, item, ...parts.map((part) => join(prefix, part))];
}
