import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LidhopError } from '../../../../shared/model/errors';
import { gitHooksOf, type HookManager } from '../../../../shared/model/git-hooks';
import { CACHEABLE_URL, CACHED_PATH, DOWNLOADS_SOCKET, MISE_PROGRAM } from '../../../../shared/protocol/downloads';
import type { ProjectFolder } from '../../../../shared/model/project-folder';
import { usesMise, wantedTools } from '../../../../shared/rules/repo-setup';
import { programsOf, type WantedTool } from '../../../../shared/rules/wanted-tools';
import { exists } from '../../../system/files';
import { parseRow } from '../../../system/json-rows';
import { findProjectFolders } from '../../../system/project-folders';
import { type Keeper, workEnvironment } from '../keeper';
import { relayToWarden } from '../relays';
import { miseSettings, ownBin } from './environment';
import { miseConfig } from './mise-config';
import { adopt, findMissing, findPresent } from './present-tools';

/** A repo's folders often differ in these. */
const ADOPTED = ['node', 'python'];
const LONGEST_ERROR = 600;
const NPM_INSTALL = ['npm', 'install', '--global', '--ignore-scripts'];
/** Each installs its makers' own package into the sandbox's home. */
const MANAGER_INSTALLS: Record<HookManager, string[]> = {
  'pre-commit': ['uv', 'tool', 'install', 'pre-commit'],
  prek: [...NPM_INSTALL, '@j178/prek'],
  lefthook: [...NPM_INSTALL, 'lefthook'],
};
const ANY_UV: WantedTool = { name: 'uv', version: 'latest', folder: '' };

/** Runs a command with these variables on top, and answers how it ended and with what output. */
export type RunStep = (command: string[], variables?: NodeJS.ProcessEnv) => Promise<{ code: number; output: string }>;

let downloadsUrl: Promise<string> | undefined;

async function fetchMise({ layout }: Keeper, downloads: string, signal: AbortSignal): Promise<string> {
  const answer = await new Promise<IncomingMessage>((resolve, reject) =>
    get(`${downloads}/${MISE_PROGRAM}`, { signal }, resolve).on('error', reject),
  );
  const reason = await text(answer);
  if (answer.statusCode !== 200)
    throw new LidhopError(
      'install_failed',
      `The host could not fetch mise, which installs the repo’s tools. ${reason}`,
    );
  const mise = join(ownBin(layout), MISE_PROGRAM);
  await mkdir(ownBin(layout), { recursive: true });
  await rm(mise, { force: true });
  await symlink(join(layout.link, MISE_PROGRAM), mise);
  return mise;
}

/** mise's variables for an install, one set for each way to try. */
function attemptsFor(keeper: Keeper, downloads: string): NodeJS.ProcessEnv[] {
  const env = workEnvironment(keeper);
  const direct = { MISE_YES: '1', NO_COLOR: '1' };
  if (keeper.proxyUrl === null) return [direct];
  // The user's own replacements go first. The cache sends no token and knows no private certificate, so it may fail.
  const replacements = {
    ...parseRow(env.MISE_URL_REPLACEMENTS ?? ''),
    [`regex:${CACHEABLE_URL}`]: `${downloads}${CACHED_PATH}$1`,
  };
  return [{ ...direct, MISE_URL_REPLACEMENTS: JSON.stringify(replacements) }, direct];
}

/** mise's error, without its progress before and what it adds to every error after. */
function errorIn(output: string): string {
  const error = /^mise ERROR (.*?)\s*(?:^mise ERROR Version:|$(?!\n))/ms.exec(output)?.[1];
  return error?.slice(0, LONGEST_ERROR) ?? output.trim().slice(-LONGEST_ERROR);
}

async function installWithMise(
  keeper: Keeper,
  folders: ProjectFolder[],
  needsUv: boolean,
  runStep: RunStep,
  signal: AbortSignal,
): Promise<string[]> {
  const { layout } = keeper;
  const wanted = wantedTools(folders);
  if (needsUv && !wanted.some(({ name, folder }) => name === 'uv' && folder === '')) wanted.push(ANY_UV);
  const names = [...new Set(wanted.map(({ name }) => name))];
  const present = await findPresent(keeper, names.includes('poetry') ? [...names, 'uv'] : names);
  const missing = await findMissing(keeper, wanted, present);
  // mise installs Poetry with uv.
  if (missing.some(({ name }) => name === 'poetry') && !present.has('uv') && !names.includes('uv'))
    missing.push(ANY_UV);

  const configFolder = join(miseSettings(layout), 'conf.d');
  if (missing.length === 0 && !usesMise(folders) && !(await exists(configFolder))) return [];

  const downloads = await (downloadsUrl ??= relayToWarden(join(layout.link, DOWNLOADS_SOCKET)));
  const mise = await fetchMise(keeper, downloads, signal);
  for (const [name, version] of present) if (ADOPTED.includes(name)) await adopt(keeper, name, version);
  const skipped = names.filter((name) => !ADOPTED.includes(name) && !missing.some((tool) => tool.name === name));
  const nodeMirror = workEnvironment(keeper).NVM_NODEJS_ORG_MIRROR;
  await mkdir(configFolder, { recursive: true });
  await writeFile(join(configFolder, 'lidhop.toml'), miseConfig({ wanted, missing, skipped, nodeMirror }));

  const problems = new Set<string>();
  const runMise = async (folder: string, verb: string, attempts: NodeJS.ProcessEnv[]): Promise<void> => {
    let last = '';
    for (const variables of attempts) {
      const { code, output } = await runStep([mise, '--cd', folder, verb], variables);
      if (code === 0) return;
      last = output;
    }
    problems.add(errorIn(last));
  };
  for (const folder of new Set(['', ...missing.map((tool) => tool.folder)]))
    await runMise(join(layout.repo, folder), 'install', attemptsFor(keeper, downloads));
  // The host's own versions need no install, which is what makes shims.
  await runMise(layout.home, 'reshim', [{}]);
  return [...problems];
}

/** Installs the tools that the repo and its git hooks ask for, and the sandbox lacks. Returns what went wrong. */
export async function installTools(keeper: Keeper, runStep: RunStep, signal: AbortSignal): Promise<string[]> {
  const { managers } = gitHooksOf(keeper.spec);
  const folders = await findProjectFolders(keeper.layout.repo);
  const ofRepo = wantedTools(folders);
  const present = await findPresent(keeper, managers);
  const missing = managers.filter(
    (manager) => !present.has(manager) && !ofRepo.some(({ name }) => programsOf(name).includes(manager)),
  );
  const problems = await installWithMise(keeper, folders, missing.includes('pre-commit'), runStep, signal);
  for (const manager of missing) {
    const { code, output } = await runStep(MANAGER_INSTALLS[manager]);
    if (code !== 0) problems.push(`${manager}: ${errorIn(output)}`);
  }
  return problems;
}
