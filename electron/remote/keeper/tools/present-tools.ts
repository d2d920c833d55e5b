import { mkdir, symlink } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { isSatisfiedBy, programsOf, type WantedTool } from '../../../../shared/rules/wanted-tools';
import { SECOND } from '../../../../shared/text/quantities';
import { mapLimited } from '../../../system/async';
import { exists } from '../../../system/files';
import { findProgram, outputOf } from '../../../system/run';
import { type Keeper, workEnvironment } from '../keeper';
import { miseData, pathWithoutMise } from './environment';

/** The version of each tool that the sandbox has without mise. */
export type PresentTools = Map<string, string>;

async function versionOf(keeper: Keeper, name: string): Promise<string | undefined> {
  const path = pathWithoutMise(keeper.layout);
  const program = await findProgram(programsOf(name)[0] ?? name, path);
  // Asked outside the repo, where a manager would act on the repo's files instead of answering. Corepack would fetch one.
  const env = { ...workEnvironment(keeper), PATH: path.join(delimiter), COREPACK_ENABLE_NETWORK: '0' };
  const options = { cwd: keeper.layout.home, env, timeoutMs: 15 * SECOND };
  const output = program && (await outputOf(program, [name === 'go' ? 'version' : '--version'], options));
  return /\d+\.\d+(?:\.\d+)?/.exec(output ?? '')?.[0];
}

export async function findPresent(keeper: Keeper, names: string[]): Promise<PresentTools> {
  const versions = await mapLimited(names, async (name) => ({ name, version: await versionOf(keeper, name) }), 4);
  return new Map(versions.flatMap(({ name, version }) => (version ? [[name, version] as const] : [])));
}

/** Those of `wanted` that the sandbox lacks, or has in another version. */
export async function findMissing(keeper: Keeper, wanted: WantedTool[], present: PresentTools): Promise<WantedTool[]> {
  const hasRustup = (await findProgram('rustup', pathWithoutMise(keeper.layout))) !== undefined;
  return wanted.filter((tool) => {
    // rustup fetches what its own file names, at the first use.
    if (hasRustup && tool.file?.startsWith('rust-toolchain')) return false;
    const version = present.get(tool.name);
    return version === undefined || !isSatisfiedBy(tool, version);
  });
}

/** Shows mise the Node or Python on the PATH as one of its own, since other folders may want other versions. */
export async function adopt({ layout }: Keeper, name: string, version: string): Promise<void> {
  const folder = join(miseData(layout), 'installs', name, version);
  if (await exists(folder)) return;
  await mkdir(join(folder, 'bin'), { recursive: true });
  for (const program of programsOf(name)) {
    // Debian has `python3` and no `python`.
    const found = await findProgram(program.replace(/^(python|pip)$/, '$13'), pathWithoutMise(layout));
    if (found) await symlink(found, join(folder, 'bin', program));
  }
}
